// scenes NAME [ARGUMENT...]: small programs that each make one thing hard for a profiler.
// A scene that waits for a line on standard input first prints one, so a test can attach in between.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

#define WORK_FUNCTION(name)                   \
    static FUNCTION void name(double seconds) \
    {                                         \
        FOR_CPU_SECONDS(seconds)              \
        {                                     \
            SPIN(500000)                      \
        }                                     \
    }

WORK_FUNCTION(parent_work)
WORK_FUNCTION(child_work)
WORK_FUNCTION(heavy_work)
WORK_FUNCTION(medium_work)
WORK_FUNCTION(light_work)

static void pause_for_test(void)
{
    puts("ready");
    fflush(stdout);
    if (getchar() == EOF)
        exit(1);
}

static pthread_t spawn(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, argument) != 0)
        abort();
    return thread;
}

static volatile sig_atomic_t signals_handled;

static FUNCTION void in_handler(int number)
{
    (void)number;
    SPIN(5000000)
    signals_handled++;
}

static FUNCTION void interrupted_loop(int handled)
{
    while (signals_handled == handled)
        ;
}

// With an argument, the handler has a stack of its own.
static void signals(char **arguments)
{
    static char handler_stack[64 << 10];
    sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, NULL);
    sigaction(SIGVTALRM,
              &(struct sigaction){.sa_handler = in_handler, .sa_flags = arguments[0] ? SA_ONSTACK : 0}, NULL);
    // Re-armed by hand, so that one signal has left its handler before the next can come.
    for (int handled = 0; signals_handled < 30; handled = signals_handled) {
        setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 1000}, NULL);
        interrupted_loop(handled);
    }
}

static FUNCTION void read_clock(char **arguments)
{
    (void)arguments;
    struct timespec now;
    FOR_CPU_SECONDS(0.3)
    {
        for (int i = 0; i < 20000; i++)
            clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    }
}

static FUNCTION void call_kernel(char **arguments)
{
    for (long i = strtol(arguments[0], NULL, 10); i > 0; i--)
        syscall(SYS_getppid);
    parent_work(0.1);
    KEEP_FRAME();
}

static FUNCTION void shared_leaf(uint64_t steps)
{
    SPIN(steps)
}

static FUNCTION void shared_middle(uint64_t steps)
{
    shared_leaf(steps);
    KEEP_FRAME();
}

static FUNCTION void left_caller(uint64_t steps)
{
    shared_middle(3 * steps);
    KEEP_FRAME();
}

static FUNCTION void right_caller(uint64_t steps)
{
    shared_middle(steps);
    KEEP_FRAME();
}

// The inner frames are at the same addresses, with the same contents, whichever caller is above them.
static void two_callers(char **arguments)
{
    (void)arguments;
    // Rounds differ in length, so that they cannot fall in step with the sampling.
    uint64_t round = 0;
    FOR_CPU_SECONDS(1)
    {
        uint64_t steps = 100000 + round++ * 7919 % 100000;
        left_caller(steps);
        right_caller(steps);
    }
}

static void *named_worker(void *name)
{
    pthread_setname_np(pthread_self(), name);
    if (strcmp(name, "heavy") == 0)
        heavy_work(0.6);
    else if (strcmp(name, "medium") == 0)
        medium_work(0.3);
    else
        light_work(0.1);
    return NULL;
}

static void threads(char **arguments)
{
    (void)arguments;
    pthread_t workers[] = {spawn(named_worker, "heavy"), spawn(named_worker, "medium"),
                           spawn(named_worker, "light")};
    for (size_t i = 0; i < 3; i++)
        pthread_join(workers[i], NULL);
}

static void *brief_worker(void *unused)
{
    FOR_CPU_SECONDS(0.0003)
    {
        SPIN(10000)
    }
    return unused;
}

static void brief_threads(char **arguments)
{
    (void)arguments;
    for (int i = 0; i < 1000; i++)
        pthread_join(spawn(brief_worker, NULL), NULL);
    parent_work(0.1);
}

// Forks a child that works, and then execs its arguments.
static void fork_and_exec(char **arguments)
{
    if (fork() == 0) {
        child_work(0.2);
        execv(arguments[0], arguments);
        _exit(1);
    }
    parent_work(0.2);
    wait(NULL);
}

// The libraries come to lie at the same address, one after the other.
static void load_libraries(char **paths)
{
    for (; *paths; paths++) {
        void *library = dlopen(*paths, RTLD_NOW);
        if (!library)
            abort();
        ((void (*)(double))dlsym(library, "plugin_main"))(0.2);
        dlclose(library);
    }
}

static void *outlive_main(void *unused)
{
    (void)unused;
    pthread_setname_np(pthread_self(), "survivor");
    pause_for_test();
    child_work(0.3);
    return NULL;
}

static void main_exits(char **arguments)
{
    (void)arguments;
    spawn(outlive_main, NULL);
    pthread_exit(NULL);
}

static void wait_then_work(char **arguments)
{
    pause_for_test();
    parent_work(strtod(arguments[0], NULL));
    KEEP_FRAME();
}

// As a daemon does. The child waits for a line.
static void detach(char **arguments)
{
    if (fork() == 0)
        wait_then_work(arguments);
}

static void *work_for_ever(void *name)
{
    pthread_setname_np(pthread_self(), name);
    child_work(600);
    return NULL;
}

static void two_busy_threads(char **arguments)
{
    spawn(work_for_ever, arguments[0]);
    parent_work(600);
    KEEP_FRAME();
}

// Copied to anonymous memory. Build with frame pointers, which a JIT's code keeps.
__attribute__((section("template"))) static FUNCTION void code_template(void (*callee)(double))
{
    callee(0);
    SPIN(100000000)
    KEEP_FRAME();
}
extern const char __start_template[], __stop_template[];

// Arguments: the map's text, where %s stands for "START SIZE"; then "early" or "late", for when to write it.
static FUNCTION void generated_code(char **arguments)
{
    size_t size = __stop_template - __start_template;
    char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, __start_template, size);
    __builtin___clear_cache(code, code + size);
    void (*run)(void (*)(double)) = (void *)(code + ((char *)code_template - __start_template));

    if (strcmp(arguments[1], "late") == 0) {
        run(light_work);
        pause_for_test();
    }
    char path[64], range[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    snprintf(range, sizeof range, "%lx %zx", (unsigned long)code, size);
    FILE *map = fopen(path, "w");
    fprintf(map, arguments[0], range);
    fclose(map);
    if (strcmp(arguments[1], "early") == 0)
        run(light_work);
    KEEP_FRAME();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(char **arguments);
    } scenes[] = {
        {"signals", signals},       {"vdso", read_clock},         {"syscalls", call_kernel},
        {"threads", threads},       {"fork", fork_and_exec},      {"dlopen", load_libraries},
        {"main-exits", main_exits}, {"wait", wait_then_work},     {"busy", two_busy_threads},
        {"jit", generated_code},    {"two-callers", two_callers}, {"brief-threads", brief_threads},
        {"detach", detach},
    };
    for (size_t i = 0; argc > 1 && i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].run(argv + 2);
            return 0;
        }
    }
    return 2;
}

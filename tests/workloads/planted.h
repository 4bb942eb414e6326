// Messages that are slow for a known reason, and the program around them. A file that includes this supplies
// the loop: looper.cpp has Android's own, and epoll_loop.c a plain one.
//
//     looper [--wait] [--slices] [--file PATH] KIND:MS[xCOUNT]...
//     looper [--wait] [--slices] --ticks COUNT
//
// The main thread handles the messages. Each is sent when that thread is asleep in epoll, so each is a turn
// of its own, and there are no other turns. With --ticks, a timer sends a short one each millisecond instead.
//
//     compute:MS     uses that much CPU time, in on_compute
//     sleep:MS       sleeps, in on_sleep
//     preempted:MS   computes for that long, in on_preempted, while the thread "hog" takes most of its CPU
//     lock:MS        waits, in on_lock, for a mutex that the thread "holder" keeps while it computes in
//     hold_lock disk:MS        reads --file from storage until that long has passed, in on_disk
//
// --wait prints "ready" once the loop is idle, and starts at the next line of input. --slices puts an atrace
// slice, named for its kind, around each message. At the end there is a line of JSON for each message, with
// its times by the program's own clocks.
#pragma once

#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "work.h"

// The loop. It calls handle_post for each post, and handle_tick when `timer`, if it is not -1, is readable.
static void loop_open(int timer);
static void loop_post(void);
static void loop_poll_once(void);

enum {
    MS = 1000000,
    HOGS = 3,
    DISK_BLOCK = 4096,
    DISK_BLOCKS = 1024,
};

struct message {
    int kind, ms;
    uint64_t start_ns, wall_ns, cpu_ns, runnable_ns;
    uint64_t thread_cpu_ns; // that the thread had used at the start
};

static struct {
    struct message *messages;
    size_t count, handled;
    bool waits, ticks;
    int marker, schedule, disk, timer, waiters_cpu;
    sem_t done, locked;
    pthread_mutex_t lock;
    bool lock_is_wanted, hogs_may_run, hogs_must_end;
} plan;

static uint64_t now_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000 * MS + now.tv_nsec;
}

// The time that the main thread has waited for a CPU; 0 if the kernel does not keep it.
static uint64_t runnable_ns(void)
{
    char text[96] = "";
    return pread(plan.schedule, text, sizeof text - 1, 0) > 0 ? strtoull(strchr(text, ' '), NULL, 10) : 0;
}

static void set_flag(bool *flag, bool value)
{
    __atomic_store_n(flag, value, __ATOMIC_SEQ_CST);
}

static bool flag_is_set(const bool *flag)
{
    return __atomic_load_n(flag, __ATOMIC_SEQ_CST);
}

// ---- The messages ----

#ifdef __cplusplus
extern "C" {
#endif

FUNCTION static void on_compute(int ms)
{
    FOR_CPU_SECONDS(ms / 1e3)
    SPIN(20000);
}

FUNCTION static void on_sleep(int ms)
{
    usleep(ms * 1000);
    KEEP_FRAME();
}

FUNCTION static void on_preempted(int ms)
{
    set_flag(&plan.hogs_may_run, true);
    FOR_CPU_SECONDS(ms / 1e3)
    SPIN(20000);
    set_flag(&plan.hogs_must_end, true);
}

FUNCTION static void on_lock(int ms)
{
    (void)ms;
    plan.waiters_cpu = sched_getcpu();
    set_flag(&plan.lock_is_wanted, true);
    pthread_mutex_lock(&plan.lock);
    pthread_mutex_unlock(&plan.lock);
    KEEP_FRAME();
}

FUNCTION static void on_disk(int ms)
{
    static char block[DISK_BLOCK] __attribute__((aligned(DISK_BLOCK)));
    uint64_t until = now_on(CLOCK_MONOTONIC) + (uint64_t)ms * MS;
    for (off_t i = 0; now_on(CLOCK_MONOTONIC) < until; i += 37)
        if (pread(plan.disk, block, sizeof block, i % DISK_BLOCKS * DISK_BLOCK) < 0)
            err(1, "cannot read the file");
}

FUNCTION static void on_tick(int ms)
{
    (void)ms;
    SPIN(30000);
}

// In a trace that does not mark interrupts, a wake-up from the waiter's own CPU may be taken for a timer's.
static void leave_waiters_cpu(void)
{
    cpu_set_t others;
    sched_getaffinity(0, sizeof others, &others);
    CPU_CLR(plan.waiters_cpu, &others);
    sched_setaffinity(0, sizeof others, &others);
}

FUNCTION static void *hold_lock(void *message)
{
    prctl(PR_SET_NAME, "holder");
    pthread_mutex_lock(&plan.lock);
    sem_post(&plan.locked);
    while (!flag_is_set(&plan.lock_is_wanted))
        SPIN(1000);
    leave_waiters_cpu();
    FOR_CPU_SECONDS(((struct message *)message)->ms / 1e3)
    SPIN(20000);
    pthread_mutex_unlock(&plan.lock);
    return NULL;
}

FUNCTION static void *hog(void *unused)
{
    prctl(PR_SET_NAME, "hog");
    while (!flag_is_set(&plan.hogs_may_run))
        usleep(500);
    while (!flag_is_set(&plan.hogs_must_end))
        SPIN(1000);
    return unused;
}

#ifdef __cplusplus
}
#endif

enum {
    COMPUTE,
    SLEEP,
    PREEMPTED,
    LOCK,
    DISK,
    TICK,
    KINDS
};

static const struct {
    const char *name;
    void (*run)(int ms);
} kinds[KINDS] = {{"compute", on_compute}, {"sleep", on_sleep}, {"preempted", on_preempted},
                  {"lock", on_lock},       {"disk", on_disk},   {"tick", on_tick}};

// Tracing may be off, and then the write fails.
static void mark(char phase, const char *name)
{
    char text[64];
    if (plan.marker >= 0)
        (void)!write(plan.marker, text,
                     snprintf(text, sizeof text, "%c|%d%s%s", phase, getpid(), *name ? "|" : "", name));
}

static void handle_message(void)
{
    struct message *message = &plan.messages[plan.handled];
    message->start_ns = now_on(CLOCK_MONOTONIC);
    message->thread_cpu_ns = now_on(CLOCK_THREAD_CPUTIME_ID);
    uint64_t runnable = runnable_ns();
    mark('B', kinds[message->kind].name);
    kinds[message->kind].run(message->ms);
    mark('E', "");
    plan.handled++;
    sem_post(&plan.done);
    message->runnable_ns = runnable_ns() - runnable;
    message->cpu_ns = now_on(CLOCK_THREAD_CPUTIME_ID) - message->thread_cpu_ns;
    message->wall_ns = now_on(CLOCK_MONOTONIC) - message->start_ns;
}

// The one after the last message ends the loop.
static bool finished;

static void handle_post(void)
{
    if (plan.handled < plan.count)
        handle_message();
    else
        finished = true;
}

static void handle_tick(void)
{
    uint64_t expirations;
    if (read(plan.timer, &expirations, sizeof expirations) > 0)
        handle_post();
}

// ---- The sender ----

// Between messages, the main thread sleeps nowhere else.
static void await_idle_loop(void)
{
    char path[64], text[256];
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", getpid());
    int stat = open(path, O_RDONLY);
    do {
        usleep(1000);
        memset(text, 0, sizeof text);
        if (pread(stat, text, sizeof text - 1, 0) <= 0)
            err(1, "cannot read %s", path);
    } while (strrchr(text, ')')[2] != 'S');
    close(stat);
}

// The main thread and the hogs get one CPU between them. Returns the number of threads.
static int start_hogs(pthread_t *threads, const cpu_set_t *allowed)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    for (int cpu = 0; CPU_COUNT(&one) == 0; cpu++)
        if (CPU_ISSET(cpu, allowed))
            CPU_SET(cpu, &one);
    sched_setaffinity(getpid(), sizeof one, &one);
    plan.hogs_may_run = plan.hogs_must_end = false;
    for (int i = 0; i < HOGS; i++) {
        pthread_create(&threads[i], NULL, hog, NULL);
        pthread_setaffinity_np(threads[i], sizeof one, &one);
    }
    return HOGS;
}

static int start_holder(pthread_t *thread, struct message *message)
{
    plan.lock_is_wanted = false;
    pthread_create(thread, NULL, hold_lock, message);
    sem_wait(&plan.locked);
    return 1;
}

static void send_message(struct message *message)
{
    pthread_t helpers[HOGS];
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    int count = message->kind == PREEMPTED ? start_hogs(helpers, &allowed)
                : message->kind == LOCK    ? start_holder(helpers, message)
                                           : 0;
    loop_post();
    sem_wait(&plan.done);
    await_idle_loop();
    while (count > 0)
        pthread_join(helpers[--count], NULL);
    sched_setaffinity(getpid(), sizeof allowed, &allowed);
}

static void *send_all(void *unused)
{
    prctl(PR_SET_NAME, "sender");
    await_idle_loop();
    if (plan.waits) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    if (plan.ticks) {
        const struct itimerspec each_ms = {{0, MS}, {0, MS}};
        timerfd_settime(plan.timer, 0, &each_ms, NULL);
        return unused;
    }
    for (size_t i = 0; i < plan.count; i++)
        send_message(&plan.messages[i]);
    loop_post();
    return unused;
}

// ---- The program ----

static void add_messages(int kind, int ms, size_t count)
{
    plan.messages = (struct message *)reallocarray(plan.messages, plan.count + count, sizeof *plan.messages);
    for (const struct message message = {kind, ms, 0, 0, 0, 0, 0}; count > 0; count--)
        plan.messages[plan.count++] = message;
}

static void parse_message(const char *text)
{
    for (int kind = 0; kind < KINDS; kind++) {
        size_t length = strlen(kinds[kind].name);
        if (strncmp(text, kinds[kind].name, length) == 0 && text[length] == ':') {
            char *rest;
            int ms = (int)strtol(text + length + 1, &rest, 10);
            add_messages(kind, ms, *rest == 'x' ? strtoul(rest + 1, NULL, 10) : 1);
            return;
        }
    }
    errx(2, "'%s' is no message", text);
}

// Reads go past the page cache, so each one waits for the disk.
static void prepare_file(const char *path)
{
    static char block[DISK_BLOCK] = "not a hole";
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    for (int i = 0; i < DISK_BLOCKS; i++)
        if (write(file, block, sizeof block) != sizeof block)
            err(1, "cannot write %s", path);
    if (fsync(file) < 0 || close(file) < 0 || (plan.disk = open(path, O_RDONLY | O_DIRECT)) < 0)
        err(1, "cannot read %s directly", path);
}

static void parse_arguments(char **word)
{
    for (; *word; word++) {
        if (strcmp(*word, "--wait") == 0) {
            plan.waits = true;
        } else if (strcmp(*word, "--slices") == 0) {
            if ((plan.marker = open("/sys/kernel/tracing/trace_marker", O_WRONLY)) < 0)
                err(1, "cannot open trace_marker");
        } else if (strcmp(*word, "--file") == 0 && word[1]) {
            prepare_file(*++word);
        } else if (strcmp(*word, "--ticks") == 0 && word[1]) {
            plan.ticks = true;
            plan.timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK);
            add_messages(TICK, 0, strtoul(*++word, NULL, 10));
        } else {
            parse_message(*word);
        }
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    plan.marker = plan.disk = plan.timer = -1;
    plan.schedule = open("/proc/thread-self/schedstat", O_RDONLY);
    sem_init(&plan.done, 0, 0);
    sem_init(&plan.locked, 0, 0);
    pthread_mutex_init(&plan.lock, NULL);
    parse_arguments(argv + 1);
    loop_open(plan.timer);

    pthread_t sender;
    pthread_create(&sender, NULL, send_all, NULL);
    while (!finished)
        loop_poll_once();
    pthread_join(sender, NULL);
    for (const struct message *message = plan.messages; message < plan.messages + plan.count; message++)
        printf("{\"kind\": \"%s\", \"start_ns\": %" PRIu64 ", \"wall_ns\": %" PRIu64 ", \"cpu_ns\": %" PRIu64
               ", \"runnable_ns\": %" PRIu64 ", \"thread_cpu_ns\": %" PRIu64 "}\n",
               kinds[message->kind].name, message->start_ns, message->wall_ns, message->cpu_ns,
               message->runnable_ns, message->thread_cpu_ns);
    return 0;
}

// The zygote, and the apps that it forks. As on Android no exec happens: a child takes the app's uid, runs
// for a while as <pre-initialized>, and only then gets its name.
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/memory.h"
#include "common/base/vec.h"
#include "tests/device/stand_ins/android.h"
#include "tests/device/stand_ins/atrace.h"

#define STARTUP_CPU_NS (100 * 1000 * 1000)
#define WORK_UNIT 100000
// Time for which the host holds the emulator counts as CPU time, and has no samples. This much work has some.
#define SAMPLED_UNITS 100
#define REST_FOR_EACH_WORK 7
// Time for which the host holds the emulator counts as work, and must not silence a thread for seconds.
#define LONGEST_REST_US 250000
#define COMM_LENGTH 15
// If a test makes this FIFO, an app has a looper thread, which takes each byte from it as a message.
#define MESSAGES "/data/local/tmp/messages"
#define MESSAGE_CPU_NS (100 * 1000 * 1000)
// If a test makes this file, an app is killed as it leaves the screen.
#define LOW_MEMORY "/data/local/tmp/low_memory"
#define SHOW_SIGNAL SIGUSR1
#define SWIPE_SIGNAL SIGUSR2
#define FRAMES_OF_A_SWIPE 5
#define FRAMES_TO_CREATE_AN_ACTIVITY 3

// A function that keeps its name and its frame.
#define VISIBLE __attribute__((noinline, used)) static

struct child {
    pid_t pid;
    struct zygote_request origin;
};

struct zygote {
    char *arguments; // the memory behind /proc/PID/cmdline
    size_t arguments_size;
    int listener;
    unsigned isolated_count;
    pid_t front; // or 0 for the home screen
    sigset_t input;
    VEC(struct child) children;
};

// Open in a release build that is profileable.
static int marker = -1;

static inline __attribute__((always_inline)) void spin(unsigned rounds)
{
    for (volatile unsigned round = 0; round < rounds; round++)
        ;
}

VISIBLE void app_before_rename(void)
{
    spin(SAMPLED_UNITS * WORK_UNIT);
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < STARTUP_CPU_NS)
        spin(WORK_UNIT);
}

VISIBLE void app_heavy_work(void)
{
    spin(3 * WORK_UNIT);
}

VISIBLE void app_light_work(void)
{
    spin(WORK_UNIT);
}

VISIBLE void app_frame(void)
{
    if (marker >= 0)
        dprintf(marker, "B|%d|heavy work", getpid());
    app_heavy_work();
    if (marker >= 0)
        dprintf(marker, "E|%d", getpid());
    app_light_work();
    __asm__ volatile(""); // a tail call would drop this frame
}

VISIBLE void *app_loop(void *thread_name)
{
    if (thread_name)
        prctl(PR_SET_NAME, thread_name);
    for (;;) {
        uint64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        bool view = !thread_name && atrace_begin(ATRACE_VIEW, "Choreographer#doFrame");
        bool own = !thread_name && atrace_begin(ATRACE_APP, "app_frame");
        app_frame();
        atrace_end(own);
        atrace_end(view);
        uint64_t worked_us = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start) / 1000;
        usleep(MIN(worked_us * REST_FOR_EACH_WORK, LONGEST_REST_US));
    }
    return NULL;
}

static inline __attribute__((always_inline)) void spin_for(uint64_t ns)
{
    for (uint64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + ns; clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
        spin(WORK_UNIT);
}

VISIBLE void app_message(void)
{
    uint64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    spin(SAMPLED_UNITS * WORK_UNIT);
    uint64_t spent = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
    spin_for(spent < MESSAGE_CPU_NS ? MESSAGE_CPU_NS - spent : 0);
}

// A build with the file `frame_ms` draws only when it is shown or swiped, and each frame costs that much.
VISIBLE void app_feed(const sigset_t *input, uint64_t frame_ns)
{
    for (int received; sigwait(input, &received) == 0;) {
        spin_for(received == SHOW_SIGNAL ? FRAMES_TO_CREATE_AN_ACTIVITY * frame_ns : 0);
        for (int left = received == SWIPE_SIGNAL ? FRAMES_OF_A_SWIPE : 1; left > 0; left--) {
            bool view = atrace_begin(ATRACE_VIEW, "Choreographer#doFrame");
            spin_for(frame_ns);
            atrace_end(view);
            usleep(1000);
        }
    }
}

VISIBLE void *app_looper(void *unused)
{
    prctl(PR_SET_NAME, "looper");
    int messages = open(MESSAGES, O_RDWR), poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    if (epoll_ctl(poller, EPOLL_CTL_ADD, messages, &event) < 0)
        err(1, MESSAGES);
    for (char byte;;)
        if (epoll_pwait(poller, &event, 1, -1, NULL) == 1 && read(messages, &byte, 1) == 1)
            app_message();
    return unused;
}

static void rename_process(const struct zygote *zygote, const char *name)
{
    size_t length = strlen(name);
    strncpy(zygote->arguments, name, zygote->arguments_size - 1);
    prctl(PR_SET_NAME, name + (length > COMM_LENGTH ? length - COMM_LENGTH : 0));
}

static void answer(int client, const struct child *running)
{
    struct zygote_reply reply = {running, running && running->origin.activity};
    send(client, &reply, sizeof(reply), MSG_NOSIGNAL);
}

static _Noreturn void run_app(const struct zygote *zygote, const struct zygote_request *request, int client)
{
    const struct package *package = &request->package;
    uid_t uid = request->user * AID_USER_OFFSET +
                (request->isolated ? AID_ISOLATED_START + zygote->isolated_count : package->app_id);
    close(zygote->listener);
    become(uid, uid, NULL, 0);
    prctl(PR_SET_DUMPABLE, package->debuggable || package->profileable);

    rename_process(zygote, "<pre-initialized>");
    app_before_rename();
    rename_process(zygote, xasprintf("%s%s", package->name, request->process_suffix));
    // It stays open, which is how simpleperf tells an app from its wrapper script.
    if (open(package_apk_path(package), O_RDONLY) < 0)
        warn("%s has no APK", package->name);

    if (package->profileable && !package->debuggable)
        marker = open("/sys/kernel/tracing/trace_marker", O_WRONLY);

    pthread_t worker;
    char frame_ms[16];
    bool is_feed = io_read_text(frame_ms, sizeof frame_ms, APP_FILE, package->name, "frame_ms");
    if (!is_feed)
        pthread_create(&worker, NULL, app_loop, "worker");
    if (access(MESSAGES, F_OK) == 0)
        pthread_create(&worker, NULL, app_looper, NULL);
    if (request->wait_for_name)
        answer(client, NULL);
    close(client);
    if (is_feed)
        app_feed(&zygote->input, strtoul(frame_ms, NULL, 10) * NS_PER_MS);
    app_loop(NULL);
    exit(0);
}

static bool is_alive(const struct child *child)
{
    return kill(child->pid, 0) == 0;
}

static bool is_running_for(const struct child *child, const struct zygote_request *request)
{
    return strcmp(child->origin.package.name, request->package.name) == 0 &&
           (request->user < 0 || child->origin.user == request->user) && is_alive(child);
}

static void show(struct zygote *zygote, struct child *child)
{
    child->origin.activity = true;
    kill(zygote->front = child->pid, SHOW_SIGNAL);
}

static void start_app(struct zygote *zygote, const struct zygote_request *request, int client)
{
    VEC_EACH (child, &zygote->children) {
        if (is_running_for(child, request) &&
            strcmp(child->origin.process_suffix, request->process_suffix) == 0) {
            answer(client, child);
            if (request->activity)
                show(zygote, child);
            return;
        }
    }
    pid_t pid = fork();
    if (pid < 0)
        err(1, "fork");
    if (pid == 0)
        run_app(zygote, request, client);
    VEC_PUSH(&zygote->children, ((struct child){pid, *request}));
    if (request->activity)
        show(zygote, &zygote->children.items[zygote->children.count - 1]);
    zygote->isolated_count += request->isolated;
    if (!request->wait_for_name)
        answer(client, NULL);
}

static void stop_app(struct zygote *zygote, const struct zygote_request *request, int client)
{
    VEC_EACH (child, &zygote->children) {
        while (is_running_for(child, request)) {
            kill(child->pid, SIGKILL);
            usleep(1000);
        }
    }
    answer(client, NULL);
}

static void take_input(struct zygote *zygote, const struct zygote_request *request, int client)
{
    if (zygote->front && request->action == ZYGOTE_SWIPE)
        kill(zygote->front, SWIPE_SIGNAL);
    else if (zygote->front && access(LOW_MEMORY, F_OK) == 0)
        kill(zygote->front, SIGKILL);
    if (request->action == ZYGOTE_HOME)
        zygote->front = 0;
    answer(client, NULL);
}

int main(int argc, char **argv)
{
    struct zygote zygote = {
        .arguments = argv[0],
        .arguments_size = strchr(argv[argc - 1], '\0') + 1 - argv[0],
        .listener = socket_bind(ZYGOTE_SOCKET, SOCK_SEQPACKET, AID_SHELL, 0660),
    };
    rename_process(&zygote, "zygote64");
    signal(SIGCHLD, SIG_IGN);
    sigemptyset(&zygote.input);
    sigaddset(&zygote.input, SHOW_SIGNAL);
    sigaddset(&zygote.input, SWIPE_SIGNAL);
    sigprocmask(SIG_BLOCK, &zygote.input, NULL);
    listen(zygote.listener, SOMAXCONN);
    for (;;) {
        struct zygote_request request;
        int client = accept(zygote.listener, NULL, NULL);
        if (read(client, &request, sizeof(request)) == sizeof(request))
            (request.action == ZYGOTE_START  ? start_app
             : request.action == ZYGOTE_STOP ? stop_app
                                             : take_input)(&zygote, &request, client);
        close(client);
    }
}

// small_faults KIND FILE: an event loop that does 1 ms of work 60 times a second, for 2 s. Each KIND but
// "clean" adds a fault that never makes one turn slow.
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

static int marker, file, server[2];
static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t asked, answered;

#define WORK(ms) FOR_CPU_SECONDS((ms) / 1e3) SPIN(20000)

static void begin_section(const char *name)
{
    dprintf(marker, "B|%d|%s", getpid(), name);
}

static void end_section(void)
{
    dprintf(marker, "E|%d", getpid());
}

static void start_thread(const char *name, void *(*run)(void *))
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, NULL) != 0)
        errx(1, "cannot start a thread");
    pthread_setname_np(thread, name);
    pthread_detach(thread);
}

FUNCTION static void draw_frame(int turn)
{
    (void)turn;
    WORK(1);
}

FUNCTION static void save_preferences(int turn)
{
    for (int i = 0; i < 4; i++)
        if (pwrite(file, &turn, sizeof turn, 4096L * (turn * 4 + i)) < 0 || fsync(file) != 0)
            err(1, "cannot save");
}

FUNCTION static void poll_sensor(int turn)
{
    (void)turn;
    usleep(2000);
    KEEP_FRAME();
}

FUNCTION static void *refresh_cache(void *unused)
{
    for (;;) {
        sem_wait(&asked);
        pthread_mutex_lock(&cache_lock);
        sem_post(&answered);
        WORK(3);
        pthread_mutex_unlock(&cache_lock);
    }
    return unused;
}

static void let_cache_refresh(void)
{
    sem_post(&asked);
    while (sem_trywait(&answered) != 0)
        sched_yield();
}

FUNCTION static void read_cache(int turn)
{
    if (turn == 1)
        start_thread("refresher", refresh_cache);
    let_cache_refresh();
    pthread_mutex_lock(&cache_lock);
    pthread_mutex_unlock(&cache_lock);
    KEEP_FRAME();
}

FUNCTION static void *fetch_one(void *unused)
{
    WORK(2);
    return unused;
}

FUNCTION static void send_request(int turn)
{
    (void)turn;
    start_thread("request", fetch_one);
}

FUNCTION static void sort_all_rows(int turn)
{
    (void)turn;
    WORK(7);
}

FUNCTION static void *decode_thumbnails(void *unused)
{
    for (;;) {
        sem_wait(&asked);
        WORK(3);
        sem_post(&answered);
    }
    return unused;
}

FUNCTION static void await_thumbnail(int turn)
{
    if (turn == 1)
        start_thread("decoder", decode_thumbnails);
    sem_post(&asked);
    sem_wait(&answered);
    KEEP_FRAME();
}

FUNCTION static void ask_service(int turn)
{
    char byte = 0;
    if (turn == 1 && socketpair(AF_UNIX, SOCK_STREAM, 0, server) == 0 && fork() == 0) {
        for (close(server[0]); read(server[1], &byte, 1) == 1 && usleep(2000) == 0;)
            send(server[1], &byte, 1, 0);
        _exit(0);
    }
    if (write(server[0], &byte, 1) != 1 || read(server[0], &byte, 1) != 1)
        err(1, "cannot ask");
}

FUNCTION static void run_getprop(int turn)
{
    (void)turn;
    pid_t child;
    if (posix_spawnp(&child, "sleep", NULL, NULL, (char *[]){"sleep", "0.001", NULL}, environ) == 0)
        waitpid(child, NULL, 0);
    KEEP_FRAME();
}

static void *collect_garbage(void *unused)
{
    for (;;) {
        usleep(100000);
        begin_section("Background concurrent copying GC");
        WORK(10);
        end_section();
    }
    return unused;
}

static void make_garbage(int turn)
{
    if (turn == 1)
        start_thread("HeapTaskDaemon", collect_garbage);
}

static void recompose(int turn)
{
    for (int i = 0; i < 4; i++) {
        begin_section("Compose:recompose");
        draw_frame(turn);
        end_section();
    }
}

static const struct {
    const char *kind;
    void (*run)(int turn);
} faults[] = {{"clean", NULL},
              {"disk", save_preferences},
              {"sleep", poll_sensor},
              {"lock", read_cache},
              {"threads", send_request},
              {"compute", sort_all_rows},
              {"future", await_thumbnail},
              {"service", ask_service},
              {"spawn", run_getprop},
              {"garbage", make_garbage},
              {"recompose", recompose}};

int main(int count, char **arguments)
{
    size_t kind = 0, kinds = sizeof faults / sizeof *faults;
    while (count == 3 && kind < kinds && strcmp(faults[kind].kind, arguments[1]) != 0)
        kind++;
    if (count != 3 || kind == kinds)
        errx(2, "usage: small_faults KIND FILE");
    marker = open("/sys/kernel/tracing/trace_marker", O_WRONLY);
    file = open(arguments[2], O_WRONLY | O_CREAT, 0600);
    sem_init(&asked, 0, 0);
    sem_init(&answered, 0, 0);
    int timer = timerfd_create(CLOCK_MONOTONIC, 0), epoll = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    timerfd_settime(timer, 0, &(struct itimerspec){{0, 16666667}, {0, 16666667}}, NULL);
    epoll_ctl(epoll, EPOLL_CTL_ADD, timer, &event);
    for (int turn = 1; turn <= 120; turn++) {
        uint64_t ticks;
        if (epoll_wait(epoll, &event, 1, -1) < 0 || read(timer, &ticks, sizeof ticks) < 0)
            err(1, "cannot wait");
        draw_frame(turn);
        if (faults[kind].run)
            faults[kind].run(turn);
    }
    return 0;
}

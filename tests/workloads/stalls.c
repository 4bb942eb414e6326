// A program to leave a ring on. Its main thread is a looper whose messages are the lines of its input:
//
//     sleep MS   sleeps, in planted_stall, and prints "done"
//     hang       waits for ever, in planted_hang, for a mutex that "left" holds
//
// By the time that it prints "ready", the threads "left" and "right" are about to deadlock in lock_both, and
// "worker" computes in keep_working for a tenth of its time.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "work.h"

static pthread_mutex_t left = PTHREAD_MUTEX_INITIALIZER, right = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_are_held;

FUNCTION static void *lock_both(void *first)
{
    prctl(PR_SET_NAME, first == &left ? "left" : "right");
    pthread_mutex_lock(first);
    pthread_barrier_wait(&both_are_held);
    pthread_mutex_lock(first == &left ? &right : &left);
    KEEP_FRAME();
    return NULL;
}

FUNCTION static void *keep_working(void *unused)
{
    prctl(PR_SET_NAME, "worker");
    for (;; usleep(18000))
        FOR_CPU_SECONDS(0.002)
    SPIN(20000);
    return unused;
}

FUNCTION static void planted_stall(int ms)
{
    usleep(ms * 1000);
    KEEP_FRAME();
}

FUNCTION static void planted_hang(void)
{
    pthread_mutex_lock(&left);
    KEEP_FRAME();
}

int main(void)
{
    pthread_barrier_init(&both_are_held, NULL, 3);
    pthread_create(&(pthread_t){0}, NULL, lock_both, &left);
    pthread_create(&(pthread_t){0}, NULL, lock_both, &right);
    pthread_create(&(pthread_t){0}, NULL, keep_working, NULL);
    pthread_barrier_wait(&both_are_held);
    int poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    epoll_ctl(poller, EPOLL_CTL_ADD, STDIN_FILENO, &event);
    setlinebuf(stdout);
    puts("ready");
    for (char line[32];; puts("done")) {
        while (epoll_wait(poller, &event, 1, -1) < 1)
            continue;
        if (!fgets(line, sizeof line, stdin))
            return 0;
        if (strcmp(line, "hang\n") == 0)
            planted_hang();
        planted_stall(strtol(line + strlen("sleep"), NULL, 10));
    }
}

// Threads that are blocked for good by the time that it prints "ready".
//
//     left, right   each holds the mutex that the other wants, in take_left_first and take_right_first
//     framed        sleeps in wait_in_variable_frame, which cannot be unwound without the frame pointer
//
// For each number on its input, two more threads wake each other that many times, and it prints "done".
#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "work.h"

enum {
    THREADS = 3
};

static pthread_mutex_t left = PTHREAD_MUTEX_INITIALIZER, right = PTHREAD_MUTEX_INITIALIZER;
static int holders, arrivals, tids[THREADS];
static sem_t ping, pong;

// The caller sleeps nowhere else after this.
static void arrive(const char *name)
{
    prctl(PR_SET_NAME, name);
    __atomic_store_n(&tids[__atomic_fetch_add(&arrivals, 1, __ATOMIC_SEQ_CST)], syscall(SYS_gettid),
                     __ATOMIC_SEQ_CST);
}

FUNCTION static void lock_both(pthread_mutex_t *first, pthread_mutex_t *second, const char *name)
{
    pthread_mutex_lock(first);
    __atomic_fetch_add(&holders, 1, __ATOMIC_SEQ_CST);
    while (__atomic_load_n(&holders, __ATOMIC_SEQ_CST) < 2)
        usleep(100);
    arrive(name);
    pthread_mutex_lock(second);
    KEEP_FRAME();
}

FUNCTION static void *take_left_first(void *unused)
{
    lock_both(&left, &right, "left");
    KEEP_FRAME();
    return unused;
}

FUNCTION static void *take_right_first(void *unused)
{
    lock_both(&right, &left, "right");
    KEEP_FRAME();
    return unused;
}

FUNCTION static void wait_in_variable_frame(size_t size)
{
    char *room = memset(alloca(size), 0, size);
    arrive("framed");
    pause();
    __asm__ volatile("" : : "r"(room) : "memory");
}

FUNCTION static void *enter_variable_frame(void *unused)
{
    wait_in_variable_frame(200);
    KEEP_FRAME();
    return unused;
}

static void await_sleep(const int *tid)
{
    char path[64], text[256] = "";
    while (!strstr(text, ") S ")) {
        usleep(1000);
        snprintf(path, sizeof path, "/proc/self/task/%d/stat", __atomic_load_n(tid, __ATOMIC_SEQ_CST));
        int stat = open(path, O_RDONLY);
        if (stat >= 0 && read(stat, text, sizeof text - 1) >= 0)
            close(stat);
    }
}

FUNCTION static void *answer(void *rounds)
{
    prctl(PR_SET_NAME, "answerer");
    for (long round = 0; round < (long)rounds; round++) {
        sem_wait(&ping);
        sem_post(&pong);
    }
    return NULL;
}

FUNCTION static void flood(long rounds)
{
    pthread_t answerer;
    pthread_create(&answerer, NULL, answer, (void *)rounds);
    for (long round = 0; round < rounds; round++) {
        sem_post(&ping);
        sem_wait(&pong);
    }
    pthread_join(answerer, NULL);
}

int main(void)
{
    void *(*const bodies[THREADS])(void *) = {take_left_first, take_right_first, enter_variable_frame};
    sem_init(&ping, 0, 0);
    sem_init(&pong, 0, 0);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&(pthread_t){0}, NULL, bodies[i], NULL);
    for (int i = 0; i < THREADS; i++)
        await_sleep(&tids[i]);
    setlinebuf(stdout);
    puts("ready");
    for (char line[32]; fgets(line, sizeof line, stdin); puts("done"))
        flood(strtol(line, NULL, 10));
    return 0;
}

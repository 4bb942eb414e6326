// known_time SHAPE PERCENT: uses a known CPU time in a shape that sampling finds hard, and prints its true
// CPU time in ms. PERCENT more is spent in the hard part, under handle(). The shapes are deep, threads,
// processes and timer.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

enum {
    ROUNDS = 50,
    LEVELS = 100,
    LEVEL_BYTES = 1000,
    TICK_NS = 10000000,
};

#define ROUND_SECONDS 0.004

static double extra_seconds;

static FUNCTION void compute(double seconds)
{
    FOR_CPU_SECONDS(seconds)
    SPIN(2000)
}

static FUNCTION void *extra(void *unused)
{
    compute(extra_seconds);
    KEEP_FRAME();
    return unused;
}

static FUNCTION void descend(int levels)
{
    volatile char padding[LEVEL_BYTES];
    memset((char *)padding, levels, sizeof padding);
    if (levels)
        descend(levels - 1);
    else
        extra(NULL);
    padding[0] = padding[1];
}

// Equal rounds would fall in step with the sampling. Each length comes once, so their mean is exact.
static double length_of(int round)
{
    return ROUND_SECONDS * (0.5 + (double)(round * 31 % ROUNDS) / (ROUNDS - 1));
}

static FUNCTION void handle(const char *shape, int round)
{
    pthread_t thread;
    compute(length_of(round));
    if (strcmp(shape, "deep") == 0) {
        descend(LEVELS);
    } else if (strcmp(shape, "threads") == 0) {
        pthread_create(&thread, NULL, extra, NULL);
        pthread_join(thread, NULL);
    } else if (fork() == 0) {
        extra(NULL);
        _exit(0);
    }
    wait(NULL);
}

// Works for a fraction of a sampling period at each tick.
static void follow_timer(double share)
{
    struct timespec next;
    prctl(PR_SET_TIMERSLACK, 1);
    clock_gettime(CLOCK_MONOTONIC, &next);
    for (int tick = 0; tick < 4 * ROUNDS; tick++) {
        next.tv_nsec += TICK_NS;
        next.tv_sec += next.tv_nsec / 1000000000;
        next.tv_nsec %= 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
        compute(0.0004 * (1 + share));
    }
}

static double milliseconds(struct timeval time)
{
    return (double)time.tv_sec * 1e3 + (double)time.tv_usec / 1e3;
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    double share = strtod(arguments[2], NULL) / 100;
    extra_seconds = ROUND_SECONDS * share;
    if (strcmp(arguments[1], "timer") == 0)
        follow_timer(share);
    else
        for (int round = 0; round < ROUNDS; round++)
            handle(arguments[1], round);

    struct rusage children;
    getrusage(RUSAGE_CHILDREN, &children);
    printf("%d %.3f\n", getpid(),
           seconds_on(CLOCK_PROCESS_CPUTIME_ID) * 1e3 + milliseconds(children.ru_utime) +
               milliseconds(children.ru_stime));
}

// ancestries SECONDS THREADS SCENE LEFT_US RIGHT_US: two callers take turns to run at the bottom of one
// recursion, which is deeper than the kernel's copy. The leaf says whose turn it is. It is chosen through a
// thread-local variable, so that nothing on the stack gives the caller away.
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "work.h"

enum {
    DEPTH = 400,
    FRAME_BYTES = 200,
};

static double seconds, left_seconds, right_seconds;
static const char *scene;
static __thread void (*leaf)(void);
static __thread unsigned seed = 1;

// Calls nothing and has no frame, so that whatever lay further in on the stack stays there.
static FUNCTION void spin(uint64_t steps)
{
    SPIN(steps)
}

// From half to one and a half times as long as asked. A long turn is in CPU time, so that it has its samples
// on a busy machine too. That clock is too dear for a short one.
static inline __attribute__((always_inline)) void work_for(double mean)
{
    clockid_t clock = mean > 0.1 ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC;
    double until = seconds_on(clock) + mean * (0.5 + rand_r(&seed) % 1000 / 1000.0);
    while (seconds_on(clock) < until)
        spin(5000);
}

static FUNCTION void left_leaf(void)
{
    if (strcmp(scene, "sleep") == 0)
        usleep((useconds_t)(left_seconds * 1e6));
    else
        work_for(left_seconds);
    KEEP_FRAME();
}

static FUNCTION void right_leaf(void)
{
    if (strcmp(scene, "sleep") == 0)
        usleep((useconds_t)(right_seconds * 1e6));
    else
        work_for(right_seconds);
    KEEP_FRAME();
}

static FUNCTION void descend(int depth)
{
    volatile char frame[FRAME_BYTES];
    frame[0] = 0;
    if (depth)
        descend(depth - 1);
    else
        leaf();
    (void)frame[0];
}

// The kernel's copy stops at the first page that was never touched.
static FUNCTION void skip_pages(void)
{
    volatile char frame[40 << 10];
    frame[0] = 0;
    leaf();
    (void)frame[0];
}

#define CALLER(name, frame_bytes, call)   \
    static FUNCTION void name(void)       \
    {                                     \
        volatile char frame[frame_bytes]; \
        frame[0] = 0;                     \
        call;                             \
        (void)frame[0];                   \
    }

CALLER(left, 64, descend(DEPTH))
CALLER(right, 64, descend(DEPTH))
CALLER(right_large, 1000, descend(DEPTH))
// It leaves the dead frames of left's recursion whole, under a return address of its own.
CALLER(right_shallow, 64, spin((uint64_t)(right_seconds * 1e9)))
CALLER(left_sparse, 64, skip_pages())

static FUNCTION void *take_turns(void *unused)
{
    void (*first)(void) = strcmp(scene, "sparse") == 0 ? left_sparse : left;
    void (*second)(void) = strcmp(scene, "larger") == 0    ? right_large
                           : strcmp(scene, "shallow") == 0 ? right_shallow
                                                           : right;
    bool sleeps = strcmp(scene, "sleep") == 0;
    clockid_t clock = sleeps ? CLOCK_MONOTONIC : CLOCK_THREAD_CPUTIME_ID;
    for (double until = seconds_on(clock) + seconds; seconds_on(clock) < until;) {
        leaf = left_leaf;
        first();
        leaf = right_leaf;
        if (right_seconds > 0)
            second();
    }
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 6)
        return 2;
    seconds = strtod(argv[1], NULL);
    scene = argv[3];
    left_seconds = strtod(argv[4], NULL) / 1e6;
    right_seconds = strtod(argv[5], NULL) / 1e6;
    pthread_t threads[8];
    long others = strtol(argv[2], NULL, 10) - 1;
    for (long i = 0; i < others; i++)
        pthread_create(&threads[i], NULL, take_turns, NULL);
    take_turns(NULL);
    for (long i = 0; i < others; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

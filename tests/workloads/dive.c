// dive: computes with a shallow stack, in code that never changes, until a signal comes. After SIGUSR1 it
// computes under 30 KB of stack. After SIGUSR2 it starts threads as fast as it can, which each do so for 25
// ms. Either way it then exits.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

#include "work.h"

enum {
    THREADS = 32,
    LEVELS = 30,
    LEVEL_BYTES = 1000
};

static volatile sig_atomic_t received;

static void receive(int number)
{
    received = number;
}

static FUNCTION void in_the_shallows(void)
{
    while (!received)
        SPIN(1000)
}

static FUNCTION void in_the_deep(double seconds)
{
    FOR_CPU_SECONDS(seconds)
    SPIN(100000)
}

static FUNCTION void descend(int levels, double seconds)
{
    volatile char frame[LEVEL_BYTES];
    frame[0] = 0;
    if (levels > 1)
        descend(levels - 1, seconds);
    else
        in_the_deep(seconds);
    frame[0]++;
}

static void *dive_briefly(void *unused)
{
    descend(LEVELS, 0.025);
    return unused;
}

int main(void)
{
    signal(SIGUSR1, receive);
    signal(SIGUSR2, receive);
    puts("ready");
    fflush(stdout);
    in_the_shallows();
    if (received == SIGUSR1) {
        descend(LEVELS, 0.5);
        return 0;
    }
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, dive_briefly, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

// gaps: reads the clock again and again, at the bottom of a recursion. Readings that are far apart had an
// interrupt or another thread between them. SIGUSR1 prints the seconds that it has had to itself, and the
// time.
#include <signal.h>
#include <stdio.h>

#include "work.h"

#define SHORTEST_GAP 1e-6

static volatile sig_atomic_t asked;

static void ask(int number)
{
    asked = number;
}

static FUNCTION void watch_clock(void)
{
    double own = 0, last = seconds_on(CLOCK_MONOTONIC);
    while (!ferror(stdout)) {
        double now = seconds_on(CLOCK_MONOTONIC);
        own += now - last < SHORTEST_GAP ? now - last : 0;
        last = now;
        if (asked) {
            asked = 0;
            printf("%.6f %.6f\n", own, now);
            fflush(stdout);
        }
    }
}

static FUNCTION void descend(int depth)
{
    volatile char frame[96];
    frame[0] = 0;
    if (depth > 1)
        descend(depth - 1);
    else
        watch_clock();
    frame[0]++;
}

int main(void)
{
    signal(SIGUSR1, ask);
    descend(31);
    return 0;
}

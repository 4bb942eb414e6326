// gate PERCENT: a fixed amount of work in five functions, of which `parse` does that much more than usual.
// Each call is a trace section too.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/workloads/work.h"

enum {
    ROUNDS = 20,
    STEPS_FOR_A_PERCENT = 50000,
};

#define WORKER(name)                          \
    static FUNCTION void name(uint64_t steps) \
    {                                         \
        SPIN(steps)                           \
    }

WORKER(layout)
WORKER(parse)
WORKER(paint)
WORKER(measure)
WORKER(flush)

#define TRACED(worker, steps) \
    (dprintf(marker, "B|%d|" #worker, getpid()), worker(steps), dprintf(marker, "E|%d", getpid()))

int main(int argc, char **argv)
{
    uint64_t extra = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
    int marker = open("/sys/kernel/tracing/trace_marker", O_WRONLY | O_CLOEXEC);
    for (uint64_t round = 0; round < ROUNDS; round++) {
        // Rounds differ in length, so that they cannot fall in step with the sampling.
        uint64_t steps = STEPS_FOR_A_PERCENT + round * 7919 % 10000;
        TRACED(layout, 40 * steps);
        TRACED(parse, 30 * steps * (100 + extra) / 100);
        TRACED(paint, 15 * steps);
        TRACED(measure, 10 * steps);
        TRACED(flush, 5 * steps);
    }
    return 0;
}

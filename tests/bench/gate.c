// gate PERCENT: a fixed amount of work in five functions, of which `parse` does that much more than usual.
#include <stdlib.h>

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

int main(int argc, char **argv)
{
    uint64_t extra = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        // Rounds differ in length, so that they cannot fall in step with the sampling.
        uint64_t steps = STEPS_FOR_A_PERCENT + round * 7919 % 10000;
        layout(40 * steps);
        parse(30 * steps * (100 + extra) / 100);
        paint(15 * steps);
        measure(10 * steps);
        flush(5 * steps);
    }
    return 0;
}

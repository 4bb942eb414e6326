// split SECONDS: spends that much CPU time, 60% of it in sixty, 30% in thirty and 10% in ten.
#include <stdlib.h>

#include "work.h"

static FUNCTION void sixty(uint64_t steps)
{
    SPIN(6 * steps)
}

static FUNCTION void thirty(uint64_t steps)
{
    SPIN(3 * steps)
}

static FUNCTION void ten(uint64_t steps)
{
    SPIN(steps)
}

static FUNCTION void one_round(uint64_t steps)
{
    sixty(steps);
    thirty(steps);
    ten(steps);
    KEEP_FRAME();
}

int main(int argc, char **argv)
{
    // Rounds differ in length, so that they cannot fall in step with the sampling.
    uint64_t round = 0;
    FOR_CPU_SECONDS(argc > 1 ? strtod(argv[1], NULL) : 1)
    {
        one_round(200000 + round++ * 7919 % 100000);
    }
    return 0;
}

#include "daemon/platform/ftrace/allowance.h"

#include "common/base/clock.h"
#include "common/base/memory.h"

enum {
    // Several times what a phone's busiest source makes while an app starts.
    EVENTS_A_SECOND_AND_CPU = 50000,
    FEWEST_CPUS = 4,
    // A long marker counts as several events.
    BYTES_AN_EVENT = 128,
};

void allowance_begin_round(struct allowance *allowance, uint64_t now_ns, size_t cpus)
{
    allowance->a_second = (uint64_t)EVENTS_A_SECOND_AND_CPU * MAX(cpus, FEWEST_CPUS);
    uint64_t earned = MIN(now_ns - allowance->earned_ns, NS_PER_SECOND) * allowance->a_second / NS_PER_SECOND;
    for (enum source source = 0; source < SOURCE_COUNT; source++) {
        allowance->spent[source] -= MIN(allowance->spent[source], earned);
        allowance->excess[source] = (struct ftrace_loss){0};
    }
    allowance->earned_ns = now_ns;
}

bool allowance_spend(struct allowance *allowance, enum source source, uint64_t time_ns, size_t bytes)
{
    if (allowance->spent[source] >= allowance->a_second) {
        ftrace_loss_add(&allowance->excess[source], (struct ftrace_loss){1, time_ns, time_ns});
        return false;
    }
    allowance->spent[source] += 1 + bytes / BYTES_AN_EVENT;
    return true;
}

#include "daemon/recorder/sampling/placement.h"

#include <sched.h>

enum {
    RECORDS_TO_JUDGE = 64,
    // Less of a difference is not worth a cold cache.
    QUIETER_TIMES = 4,
};

static void move_to(const cpu_set_t *wanted)
{
    cpu_set_t allowed, both;
    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        return;
    CPU_AND(&both, &allowed, wanted);
    if (CPU_COUNT(&both) > 0 && sched_setaffinity(0, sizeof both, &both) == 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
}

void placement_avoid_target(cpu_buffer_list *buffers)
{
    int own_cpu = sched_getcpu();
    uint64_t everywhere = 0, here = 0;
    VEC_EACH (buffer, buffers) {
        everywhere += buffer->recent_records;
        here += buffer->cpu == own_cpu ? buffer->recent_records : 0;
    }
    if (everywhere < RECORDS_TO_JUDGE)
        return;

    cpu_set_t quieter;
    CPU_ZERO(&quieter);
    VEC_EACH (buffer, buffers)
        CPU_SET(buffer->cpu, &quieter);
    VEC_EACH (buffer, buffers) {
        if (buffer->recent_records * QUIETER_TIMES >= here)
            CPU_CLR(buffer->cpu, &quieter);
        buffer->recent_records = 0;
    }
    // The thread's own samples are few, and would follow it.
    if (here >= RECORDS_TO_JUDGE / 2 && CPU_COUNT(&quieter) > 0)
        move_to(&quieter);
}

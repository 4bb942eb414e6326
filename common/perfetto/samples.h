// What traced_perf writes for each sample that the kernel took, or lost.
#pragma once

#include "common/perfetto/callstacks.h"

// The event that is sampled. At most one of the period and the frequency is not 0.
struct perfetto_timebase {
    char name[128];
    const char *unit;
    uint64_t period, frequency;
    bool counts_kernel;
};

enum perfetto_sample_fate {
    SAMPLE_TAKEN,
    SAMPLE_OF_OTHER_PROCESS, // which was not asked for; older releases do not write these
    SAMPLE_PROCESS_UNREAD,
    SAMPLE_QUEUE_FULL,
    SAMPLE_RING_FULL, // stands for `lost` records, and its time is only when that was noticed
};

struct perfetto_sample {
    uint64_t time_ns;
    enum perfetto_sample_fate fate;
    uint32_t pid, tid, cpu;
    uint64_t count; // of the event on that CPU so far, for all processes
    uint64_t lost;
    bool unwinding_failed, is_too_deep; // the second is one way of failing
    const struct perfetto_timebase *timebase;
    const struct perfetto_sequence *sequence;
    struct perfetto_interned *callstack; // NULL if none was recorded
};

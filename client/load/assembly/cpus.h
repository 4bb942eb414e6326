// Each CPU's frequency, limits and idle states over time. The tracepoint tells when a value changed, and
// polling only that it did, so a polled value counts only until the tracepoint has spoken, and again after a
// gap.
#pragma once

#include "client/model/timeline.h"

// How one series of one CPU is known.
struct cpu_feed {
    bool polled; // it has had a polled value
    bool traced; // its value is the tracepoint's, with no gap since
};

struct cpu_feeds {
    struct cpu_feed frequency, limits;
};

// A zeroed one is empty.
struct cpu_tracker {
    VEC(struct cpu_feeds) feeds;            // by CPU
    VEC(uint16_t) traced_cpus, idling_cpus; // whose frequency, or whose idleness, a gap would make unknown
    uint64_t gap_end_ns;
    bool clusters_stated;
};

// Adds the CPU, and those before it, if they are new. `number` is less than TIMELINE_MAX_CPUS.
struct timeline_cpu *cpus_get(struct timeline *timeline, uint32_t number);

// Takes CPUs' descriptions, frequencies, limits, idle states and gaps, and ignores other events.
void cpus_take(struct cpu_tracker *tracker, struct timeline *timeline, const struct trace_event *event);

// Gives each CPU what is known only of another in its cluster. Frees the tracker.
void cpus_finish(struct cpu_tracker *tracker, struct timeline *timeline);

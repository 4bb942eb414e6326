// Checks the samples against the kernel's own count of each event. Some of an event can go unsampled with no
// loss being reported: each new thread starts a whole period from its first sample, so one that ends sooner
// has none, and a timer that fires late skips its turns.
#pragma once

#include "daemon/platform/proc.h"
#include "daemon/recorder/sources/stacks/events.h"

struct coverage {
    const event_list *events;
    const pid_list *processes;
    bool system_wide;
    uint64_t cpu_ns_at_start;
    // Of all that was read from the rings, kept or not: the counts include that too.
    struct {
        uint64_t samples, weight;
    } * seen;
    uint64_t lost;
};

// The lists must outlive it.
void coverage_begin(struct coverage *coverage, const event_list *events, const pid_list *processes,
                    bool system_wide);

static inline void coverage_add_sample(struct coverage *coverage, size_t event, uint64_t weight)
{
    coverage->seen[event].samples++;
    coverage->seen[event].weight += weight;
}

// Notes a shortfall against `count`.
void coverage_judge(const struct coverage *coverage, size_t event, uint64_t count, note_list *notes);

// Accepts a zeroed one.
void coverage_free(struct coverage *coverage);

// What the daemon decides by source. The rows are a macro so that they can name drivers, which only a
// recorder, a layer above, may refer to.
#pragma once

#include "common/base/error.h"
#include "common/recording/sources.h"
#include "daemon/platform/rights.h"

enum source_trait {
    TRAIT_SAMPLED = 1 << 0,         // it uses perf events on the target, and so needs rights over it
    TRAIT_POLLED = 1 << 1,          // the polling recorder reads it, whatever else does
    TRAIT_NEEDS_SCHEDULER = 1 << 2, // the scheduler's events come with it
    TRAIT_DEFAULT = 1 << 3,
    TRAIT_RING_DEFAULT = 1 << 4,
};

// A row has the source, its driver (`waits` is waits_driver), and any other fields of source_facts. The
// sources of one driver share a recorder.
#define SOURCE_TABLE(ROW)                                                                                \
    ROW(STACKS, stacks, .traits = TRAIT_SAMPLED | TRAIT_DEFAULT, .rights_for = rights_to_sample)         \
    ROW(OFFCPU, waits, .traits = TRAIT_SAMPLED | TRAIT_NEEDS_SCHEDULER | TRAIT_RING_DEFAULT,             \
        .rights_for = rights_to_sample)                                                                  \
    ROW(LOOPER, waits, .traits = TRAIT_SAMPLED | TRAIT_NEEDS_SCHEDULER | TRAIT_RING_DEFAULT,             \
        .rights_for = rights_to_sample)                                                                  \
    ROW(BINDER, tracing, .traits = TRAIT_NEEDS_SCHEDULER)                                                \
    ROW(CPUFREQ, tracing, .traits = TRAIT_POLLED | TRAIT_DEFAULT, .probe = probe_cpufreq)                \
    ROW(MARKERS, tracing, .traits = TRAIT_NEEDS_SCHEDULER)                                               \
    ROW(RESOURCES, polling, .traits = TRAIT_POLLED, .rights = RIGHT_READ_TASKS)                          \
    ROW(FRAMES, frames, .probe = perfetto_service_exists)                                                \
    ROW(HEAP, heap, .traits = TRAIT_SAMPLED, .rights_for = rights_to_sample, .probe = probe_watchpoints) \
    ROW(JAVA_HEAP, heapprofd, .probe = probe_heapprofd)                                                  \
    ROW(SCHEDULER, tracing, .rights_for = rights_to_name_blocking)                                       \
    ROW(COUNTERS, counters, .traits = TRAIT_SAMPLED, .rights_for = rights_to_count)

struct source_facts {
    const char *driver;
    unsigned traits;
    // What its recorder keeps while it records: always, and for some Specs.
    right_set rights, (*rights_for)(const Perfd__Spec *spec);
    // Whether this machine has it, if that is quick to tell. Otherwise its recorder finds out.
    bool (*probe)(struct error *error);
};

// On Android, `heap` has the row of `java-heap`, since heapprofd records both.
const struct source_facts *source_facts(enum source source);

source_set sources_with(enum source_trait trait);
source_set sources_of_driver(const char *driver);
right_set sources_rights(source_set sources, const Perfd__Spec *spec);

#define SAMPLED_SOURCES sources_with(TRAIT_SAMPLED)
#define POLLED_SOURCES sources_with(TRAIT_POLLED)

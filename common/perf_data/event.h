// An event of a perf.data, and the names of the kernel's own.
#pragma once

#include <stdbool.h>

#include "common/perf_data/format.h"

// What simpleperf's samples of sched:sched_switch become under --trace-offcpu.
#define OFF_CPU_EVENT_NAME "off-cpu"

struct perf_data_event {
    struct perf_data_attributes attributes;
    char *name; // NULL until the file gives one, or perf_data_event_finish does
    const char *unit;
    bool off_cpu;
    uint64_t samples;
};

// Gives it a unit, and a name if it has none. Adds ":u" or ":k" to a name that should have one.
void perf_data_event_finish(struct perf_data_event *event);

// Sets the type and the config of one of the kernel's named events. Returns false for any other name.
bool perf_data_event_identify(const char *name, struct perf_data_attributes *attributes);

// What an event of this name counts: "ns", "cycles", "instructions" or "events".
const char *perf_data_event_unit(const char *name);

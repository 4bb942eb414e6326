// Events by the names that perf and simpleperf give them: cpu-cycles, L1-dcache-load-misses, r11,
// page-faults, sched:sched_switch; each with :u or :k to keep to user or kernel code.
#pragma once

#include <stdint.h>

#include "daemon/platform/perf/perf_event.h"

enum {
    MAX_EVENT_NAME = 128
};

struct event_type {
    char name[MAX_EVENT_NAME + 16]; // in its usual spelling, with its modifier
    const char *unit;
    uint32_t type; // PERF_TYPE_*
    uint64_t config;
    bool user_only, kernel_only;
};

// Reads no file, so a tracepoint's config is still to be found.
bool event_parse(const char *text, struct event_type *event, struct error *error);

// Finds a tracepoint's config in tracefs. Does nothing for other events.
bool event_resolve(struct event_type *event, struct error *error);

// The events with common names, one for each `index` from 0. Returns false past the last. `*alias` may be
// empty.
bool event_common_name(size_t index, char name[MAX_EVENT_NAME], const char **kind, const char **alias);

// Whether it happens only in the kernel, so that without the right to that it would count nothing.
bool event_needs_kernel(const struct event_type *event);

// Tries it on this process, and gives the attributes that count as much of it as is allowed. If none do,
// errno says why.
bool event_can_be_counted(const struct event_type *event, struct perf_event_attr *attributes);

// Whether it is a timer, whose weights are nanoseconds.
bool event_is_clock(const struct event_type *event);

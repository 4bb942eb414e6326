// Events by the names that perf and simpleperf give them: cpu-cycles, L1-dcache-load-misses, r11,
// page-faults, sched:sched_switch; each with :u or :k to keep to user or kernel code.
#pragma once

#include <stdint.h>

#include "common/base/error.h"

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

// Whether it is a timer, whose weights are nanoseconds.
bool event_is_clock(const struct event_type *event);

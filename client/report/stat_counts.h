// Counts of events, summed by event, thread and CPU, with the estimates and the rates that follow from them.
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

#include "common/base/map.h"
#include "common/base/vec.h"
#include "common/recording/trace_event.h"

enum {
    STAT_MAX_EVENTS = 64
};

// The counted events, by their number in the recording.
struct stat_events {
    struct stat_event {
        char *name, *unit;
        int64_t group;
        bool unavailable;
    } items[STAT_MAX_EVENTS];
    size_t count;
};

struct stat_count {
    uint64_t count, enabled_ns, running_ns;
};

// One thread, one CPU, one thread on one CPU, or everything.
struct stat_scope {
    uint32_t pid, tid; // 0 for all threads
    int32_t cpu;
    char *thread_name;
    struct stat_count counts[STAT_MAX_EVENTS];
};

// A zeroed one is empty.
struct stat_counts {
    VEC(struct stat_scope *) scopes;
    struct map by_key;
    uint64_t from_ns, to_ns; // from the start of the count
};

// Both take a row of their kind. They return false if it makes no sense.
bool stat_events_add(struct stat_events *events, const struct trace_event *row);
bool stat_counts_add(struct stat_counts *counts, const struct stat_events *events,
                     const struct trace_event *row);

// These sort the scopes, busiest first. `with_time` puts the end of the counts' time before each line.
void stat_counts_print(FILE *out, struct stat_counts *counts, const struct stat_events *events,
                       bool with_time);
json_t *stat_counts_json(struct stat_counts *counts, const struct stat_events *events);

void stat_counts_clear(struct stat_counts *counts);
void stat_events_free(struct stat_events *events);

// Slices, async slices, instants and counters. An end closes only a beginning that no gap has come after.
#pragma once

#include "client/model/intern.h"
#include "client/model/timeline.h"
#include "client/text/units.h"

struct slice_stack {
    uint32_t innermost;      // an open slice, or NOBODY
    uint32_t too_deep;       // open slices inside it that were left out
    bool listed;             // in `open_stacks`
    slice_list track_events; // until they join the task's own slices
};

// A zeroed one is empty.
struct marker_tracker {
    VEC(struct slice_stack) stacks; // two for each task: atrace's, and that of its track events
    id_list open_stacks;
    struct key_table async_keys, counter_keys;
    id_list async_by_key;    // the latest slice, or NOBODY before the first
    id_list async_parents;   // by slice, of those that nest
    size_t first_open_async; // the ones before it were cut
    uint64_t gap_end_ns;
};

// `task` is the event's. Ignores events that are none of these.
void markers_take(struct marker_tracker *tracker, struct timeline *timeline, uint32_t task,
                  const struct trace_event *event);

// Cuts the task's open slices.
void markers_forget(struct marker_tracker *tracker, struct timeline *timeline, uint32_t task,
                    uint64_t time_ns);

// Cuts all open slices, and frees the tracker.
void markers_finish(struct marker_tracker *tracker, struct timeline *timeline, uint64_t end_ns);

// Its part in slice_merge.c. It may add async slices, out of order.
void slices_merge(struct timeline *timeline, struct task *task, const slice_list *track_events);

// Empties the buffers into the subscribers, merging all CPUs and buffers by time. Each source has an
// allowance of events a second, so that a flood of one takes neither the recorders' time nor a recording's
// room from the others.
#pragma once

#include "daemon/tracer/buffers.h"
#include "daemon/tracer/subscriber.h"

// Starts zeroed.
struct drain {
    uint64_t last_ns;
    uint64_t spent[SOURCE_COUNT]; // of the allowance, and not yet earned back
};

// Passes on all that happened before the call. Returns true if a buffer had filled enough that the next round
// should come soon.
bool drain_run(struct drain *drain, const struct buffers *buffers, const subscriber_list *subscribers);

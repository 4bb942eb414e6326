// The last value of each marker counter in the segments before a part of a recording. Segments restate all
// else that lasts, but not these. A zeroed one is empty.
#pragma once

#include "client/formats/perfd/perfd_trace.h"

struct last_counters {
    struct key_table keys, names;
    VEC(struct trace_event) rows; // by key
};

// `trace` must have passed perfd_trace_check.
void last_counters_take(struct last_counters *counters, const Perfd__Trace *trace, uint64_t first_ns);

// Gives the builder their rows, and frees them.
void last_counters_finish(struct last_counters *counters, struct builder *builder);

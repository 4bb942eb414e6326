// The trace events of one chunk of a .perfd file, on their way into a profile.
#pragma once

#include "client/load/builder.h"

// Returns what is wrong with them, or NULL. `trace` may be NULL.
const char *perfd_trace_check(const Perfd__Trace *trace, uint64_t first_ns);

// They must have passed the check. Returns how many there are.
size_t perfd_trace_visit(const Perfd__Trace *trace, uint64_t first_ns,
                         void (*visit)(void *context, const struct trace_event *event), void *context);

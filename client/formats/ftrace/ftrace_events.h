// What the lines of an ftrace text mean, as trace events.
#pragma once

#include "client/formats/ftrace/ftrace_line.h"
#include "client/load/builder.h"

// It starts zeroed, but for `builder`.
struct ftrace_events {
    struct builder *builder;
    struct id_table places;
    VEC(struct known_thread) threads;
};

// Lines of events that perfctl has no use for only name their thread. Returns false for one that it does use,
// and cannot read.
bool ftrace_events_take(struct ftrace_events *events, const struct ftrace_line *line);

void ftrace_events_free(struct ftrace_events *events);

// What the lines of an ftrace text mean, as trace events.
#pragma once

#include "client/formats/ftrace/ftrace_line.h"
#include "client/load/builder.h"

// What has been said of a thread, since every line says it again.
struct known_thread {
    const char *name;
    uint32_t pid;
    bool is_mentioned;
    bool named_by_event; // the name at the start of a line is the thread's last, whenever the line was
};

// It starts zeroed, but for `builder`.
struct ftrace_events {
    struct builder *builder;
    struct id_table places;
    VEC(struct known_thread) threads;
};

// Lines of events that perfctl has no use for only name their thread. Returns false for one that it does use,
// and cannot read.
bool ftrace_events_take(struct ftrace_events *events, const struct ftrace_line *line);

// It lasts until the next call.
struct known_thread *ftrace_events_thread(struct ftrace_events *events, uint32_t tid);

void ftrace_events_free(struct ftrace_events *events);

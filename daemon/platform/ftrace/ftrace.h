// The tracepoints behind each source, and the trace buffer that perfd's rights let it read them from.
#pragma once

#include "common/base/error.h"
#include "common/recording/sources.h"

// The instance that Android's init makes for perfd, which may not make its own there.
#define FTRACE_INIT_INSTANCE "instances/perfd"
#define FTRACE_COPY_MARKERS "options/copy_trace_marker"

enum tracepoint {
    TRACEPOINT_SWITCH,
    TRACEPOINT_WAKING,
    TRACEPOINT_WAKEUP,
    TRACEPOINT_WAKEUP_NEW,
    TRACEPOINT_BLOCKED_REASON,
    TRACEPOINT_NEW_TASK,
    TRACEPOINT_RENAME,
    TRACEPOINT_BINDER_SEND,
    TRACEPOINT_BINDER_RECEIVE,
    TRACEPOINT_BINDER_SIZE,
    TRACEPOINT_BINDER_RETURN,
    TRACEPOINT_BINDER_LOCK,
    TRACEPOINT_BINDER_LOCKED,
    TRACEPOINT_FREQUENCY,
    TRACEPOINT_FREQUENCY_LIMITS,
    TRACEPOINT_MARKER,
    TRACEPOINT_OOM_VICTIM,
    TRACEPOINT_GPU_MEMORY,
    TRACEPOINT_COUNT,
};

struct tracepoint_facts {
    const char *folder; // below a buffer's own
    enum source source;
    bool essential;
    bool is_fallback;    // used only if the one before it cannot be
    const char *or_else; // what a recording lacks without it, if that is worth a note
};

extern const struct tracepoint_facts tracepoint_facts[TRACEPOINT_COUNT];

// Those that have tracepoints.
source_set ftrace_sources(void);

// The file that switches it on. The caller frees it.
char *tracepoint_switch(enum tracepoint tracepoint);

// Whether a file, below a buffer's folder, is one that perfd ever writes.
bool ftrace_is_own_setting(const char *name);

enum ftrace_place {
    FTRACE_IN_NEW_INSTANCE,
    FTRACE_IN_INIT_INSTANCE,
    FTRACE_AT_TOP_LEVEL,
};

// The most private buffer that would do for one of those sources. It changes nothing and does not block, so
// it cannot tell whether another tracer has that buffer.
bool ftrace_find_place(enum source source, enum ftrace_place *place, struct error *error);

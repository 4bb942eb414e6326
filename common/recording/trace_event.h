// One event that is not a sample, as a recorder makes it, an importer reads it and pairing takes it.
// TraceKind in recording.proto says what each kind's values and texts mean.
#pragma once

#include "common/recording/sources.h"

#define TRACE_KIND(name) PERFD__TRACE_KIND__TRACE_KIND_##name
#define TARGET_SCOPE(name) PERFD__TARGET_SCOPE__TARGET_SCOPE_##name
#define GAP_CAUSE(name) PERFD__GAP_CAUSE__GAP_CAUSE_##name
#define THREAD_STATE(name) PERFD__THREAD_STATE__THREAD_STATE_##name
#define BINDER_FAILURE(name) PERFD__BINDER_FAILURE__BINDER_FAILURE_##name
#define RESOURCE(name) PERFD__RESOURCE__RESOURCE_##name

enum {
    TRACE_MAX_VALUES = 6,
    TRACE_MAX_TEXTS = 2,
    TRACE_NO_CPU = -1,
};

struct trace_event {
    uint64_t time_ns;
    Perfd__TraceKind kind;
    int32_t cpu;
    uint32_t tid;
    int64_t values[TRACE_MAX_VALUES];
    const char *texts[TRACE_MAX_TEXTS]; // borrowed for the call that it is passed to; NULL is empty
};

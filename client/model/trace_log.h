// A recording's trace events, kept compactly until all have been read and can be put in order of time.
// A zeroed one is empty, and holds another tool's trace.
#pragma once

#include <stdbool.h>

#include "client/model/intern.h"
#include "client/model/timeline.h"
#include "common/recording/trace_event.h"

#define TRACE_LOG_MAX_EVENTS (UINT32_C(1) << 28)

struct logged_event {
    uint64_t time_ns;
    uint32_t tid;
    uint32_t first_byte;
};

// A thread as its samples described it, before assembly found its task.
struct sampled_thread {
    struct task thread;
    uint32_t thread_name; // among the profile's
};

struct trace_log {
    VEC(struct logged_event) events;
    VEC(uint8_t)
    bytes; // each event's kind and shape, and as varints its CPU, values and the ids of its texts
    source_set sources;
    uint64_t source_end_ns[SOURCE_COUNT]; // 0 for the recording's end
    uint64_t start_ns, end_ns;            // of the session, where they are known; else 0
    bool has_targets;                     // without them, every task is one
    bool has_crash_copies;                // of a ring's chunks, whose own switches may be the scheduler's
    uint64_t kinds;                       // a bit for each that occurs
    uint64_t latest_ns;
    bool unordered, overflowed;
    VEC(struct sampled_thread) sampled_threads; // only in a profile's own log
};

// Leaves out kinds that this release does not know. Of what lies outside the session it keeps only what tells
// how things stood, at the time of the nearer end.
void trace_log_add(struct trace_log *log, struct key_table *strings, const struct trace_event *event);

uint64_t trace_log_clamp_time(const struct trace_log *log, uint64_t time_ns);

// Events of one time keep their order.
void trace_log_sort(struct trace_log *log);

// Its texts belong to `strings`, and none is NULL.
struct trace_event trace_log_get(const struct trace_log *log, const struct key_table *strings, size_t place);

// To read it once, and free its memory on the way: turn it round, and then take events until none is left.
void trace_log_turn_round(struct trace_log *log);
struct trace_event trace_log_pop(struct trace_log *log, const struct key_table *strings);

static inline bool trace_log_has(const struct trace_log *log, Perfd__TraceKind kind)
{
    return log->kinds >> kind & 1;
}

void trace_log_free(struct trace_log *log);

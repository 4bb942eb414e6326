// Where a thread called epoll: which loop it polled, and how deep its stack was. POLL_ENTER and POLL_EXIT
// rows carry it.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/recording/trace_event.h"

// Each is 0 if unknown.
struct poll_site {
    uint64_t loop; // the same for all of a thread's polls of one loop
    uint64_t stack_pointer;
};

enum {
    // Further out, a loop's frames change as its code is compiled.
    CALLERS_THAT_TELL_A_LOOP = 2
};

// For a sample that has neither the descriptor nor the stack pointer. `callers` name the native functions
// that called epoll, innermost first, and `depth` counts all its callers; each is NULL, empty or 0 if
// unknown.
struct poll_site poll_site_from_stack(const char *const callers[CALLERS_THAT_TELL_A_LOOP], size_t depth);

struct poll_row {
    bool inferred; // from a sleep
    struct poll_site site;
    bool had_events; // on its return; false if unknown
};

static inline struct trace_event poll_row_event(Perfd__TraceKind kind, uint64_t time_ns, int32_t cpu,
                                                uint32_t tid, struct poll_row row)
{
    return (struct trace_event){time_ns, kind, cpu, tid,
                                .poll = {.inferred = row.inferred,
                                         .loop = (int64_t)row.site.loop,
                                         .stack_pointer = (int64_t)row.site.stack_pointer,
                                         .had_events = row.had_events}};
}

static inline struct poll_row poll_row_of(const struct trace_event *event)
{
    return (struct poll_row){
        event->poll.inferred, {event->poll.loop, event->poll.stack_pointer}, event->poll.had_events};
}

// What nothing tells apart is one loop.
static inline bool poll_sites_share_loop(struct poll_site a, struct poll_site b)
{
    return !a.loop || !b.loop || a.loop == b.loop;
}

// By how many bytes the stack was deeper at `inner`: negative if it was shallower, and INT64_MIN if unknown.
static inline int64_t poll_site_depth_below(struct poll_site inner, struct poll_site outer)
{
    return inner.stack_pointer && outer.stack_pointer ? (int64_t)(outer.stack_pointer - inner.stack_pointer)
                                                      : INT64_MIN;
}

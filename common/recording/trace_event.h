// One event that is not a sample, as a recorder makes it, an importer reads it and pairing takes it.
// TraceKind in recording.proto says what each kind's fields mean. Their order here is the file's.
#pragma once

#include <stdbool.h>

#include "common/recording/sources.h"

#define TRACE_KIND(name) PERFD__TRACE_KIND__TRACE_KIND_##name
#define TARGET_SCOPE(name) PERFD__TARGET_SCOPE__TARGET_SCOPE_##name
#define GAP_CAUSE(name) PERFD__GAP_CAUSE__GAP_CAUSE_##name
#define THREAD_STATE(name) PERFD__THREAD_STATE__THREAD_STATE_##name
#define STATE_DETAIL(name) PERFD__STATE_DETAIL__STATE_DETAIL_##name
#define WAKE_KIND(name) PERFD__WAKE_KIND__WAKE_KIND_##name
#define BINDER_FAILURE(name) PERFD__BINDER_FAILURE__BINDER_FAILURE_##name
#define FRAME_FLAG(name) PERFD__FRAME_FLAG__FRAME_FLAG_##name
#define FRAME_PRESENT(name) PERFD__FRAME_PRESENT__FRAME_PRESENT_##name
#define JANK(name) PERFD__JANK__JANK_##name
#define HEAP_EVENT(name) PERFD__HEAP_EVENT__HEAP_EVENT_##name
#define RESOURCE(name) PERFD__RESOURCE__RESOURCE_##name

enum {
    TRACE_MAX_VALUES = 6,
    TRACE_MAX_TEXTS = 2,
    TRACE_NO_CPU = -1,
    TRACE_IDLE_EXIT = -1,
    RESOURCE_COUNT = RESOURCE(GPU_BYTES) + 1,
};

// Later than any real time, and small enough that sums of times do not overflow.
#define TRACE_MAX_NS (UINT64_C(1) << 61)

// Each fills the whole union, since an initialiser zeroes only the member that it names.
#define TRACE_FIELDS(...)                                                                         \
    struct {                                                                                      \
        int64_t __VA_ARGS__;                                                                      \
        char unused[sizeof(int64_t[TRACE_MAX_VALUES]) - sizeof(struct { int64_t __VA_ARGS__; })]; \
    }

// `values` and `texts` are for code that stores events of any kind.
struct trace_event {
    uint64_t time_ns;
    Perfd__TraceKind kind;
    int32_t cpu;
    uint32_t tid;
    union {
        int64_t values[TRACE_MAX_VALUES];
        TRACE_FIELDS(pid, scope, born_ns, creator_tid) thread;
        TRACE_FIELDS(sources, length_ns, events, cause) gap;
        TRACE_FIELDS(next_tid, state, next_priority, detail) cpu_switch;
        TRACE_FIELDS(tid, by_interrupt, kind, context_unknown) wake;
        TRACE_FIELDS(tid, for_io) blocked;
        TRACE_FIELDS(state) switch_out;
        TRACE_FIELDS(inferred, loop, stack_pointer, had_events) poll;
        TRACE_FIELDS(id, to_pid, to_tid, is_reply, flags, code) binder_send;
        TRACE_FIELDS(id) binder_receive;
        TRACE_FIELDS(id, bytes) binder_size;
        TRACE_FIELDS(cause) binder_failure;
        TRACE_FIELDS(cpu, cluster, lowest_khz, highest_khz, step_khz) cpu_facts;
        TRACE_FIELDS(cpu, khz, polled) frequency;
        TRACE_FIELDS(cpu, lowest_khz, highest_khz, polled) limits;
        TRACE_FIELDS(cpu, state) idle;
        TRACE_FIELDS(millicelsius) temperature;
        // Of any kind. The number is a cookie, or a counter's value. Only Perfetto's traces have track
        // events, which end only each other, and nest if they are async with one cookie. An end `after_loss`
        // cuts all that is open there.
        TRACE_FIELDS(pid, number, is_track_event, after_loss) marker;
        TRACE_FIELDS(which, value) resource;
        TRACE_FIELDS(total_ms, wait_ms) launch;
        TRACE_FIELDS(number, group, unavailable) counted_event;
        TRACE_FIELDS(event, count, enabled_ns, running_ns, pid) count;
        TRACE_FIELDS(elapsed_ns) reading;
        TRACE_FIELDS(kind, began_ns, restated[4]) still_open;
        TRACE_FIELDS(whole_process) ended;
        TRACE_FIELDS(vsync_id, display_vsync_id, length_ns, flags, present, jank) frame; // of either kind
        TRACE_FIELDS(pid, address) free;
        TRACE_FIELDS(oom_score_adj, has_score, inferred) killed;
    };
    // Borrowed for the call that the event is passed to. NULL is empty.
    union {
        const char *texts[TRACE_MAX_TEXTS];
        struct {
            union {
                const char *name, *kernel_function, *launch_state, *layer, *killer;
            };
            union {
                const char *process_name, *track, *unit;
            };
        };
    };
};

struct trace_kind_facts {
    source_set source;     // that must have been recorded for there to be such an event, if only one can
    bool by_thread;        // the event's thread caused it, and so was running
    bool begins_span;      // or is an instant, so that it cannot be moved to a later time
    bool tells_of_session; // true of the session even if it is written as the recorders stop
    bool fires_trigger;    // a trigger on markers looks at its name
    uint8_t restated;      // a bit for each value that STILL_OPEN repeats
};

struct trace_resource_facts {
    const char *name;
    bool of_thread; // and not of a process
    bool is_count;  // which only grows
};

// NULL for a number that this release does not know.
const struct trace_kind_facts *trace_kind_facts(uint64_t kind);
const struct trace_resource_facts *trace_resource_facts(uint64_t resource);

static inline bool trace_is_gap_in(const struct trace_event *event, enum source source)
{
    return event->kind == TRACE_KIND(GAP) && event->gap.sources & SOURCE_BIT(source);
}

// The STILL_OPEN event for the span that `begun` began.
struct trace_event trace_restate(const struct trace_event *begun, uint64_t now_ns);

// The reverse, at the time of `still_open`. Returns false if it names no kind that is restated.
bool trace_reopen(const struct trace_event *still_open, struct trace_event *begun);

// What happened when: threads' states, slices, looper turns, binder calls and frequencies, paired up from a
// recording's trace events. It covers the whole system and the whole recording, because servers and wakers
// are other processes; `selected` says what a report is about.
//
// Every list is in order of start. A task, slice or call is an index into its list, or NOBODY. Every string
// belongs to the profile and is never NULL. A zeroed timeline is that of a recording with only samples.
#pragma once

#include <stdbool.h>

#include "client/model/spans.h"
#include "common/pairing/binder.h"

#define NEVER_NS UINT64_MAX

enum {
    KERNEL_THREAD_NAME_MAX = 15, // bytes
    TIMELINE_MAX_CPUS = 4096,
    TIMELINE_MAX_SLICE_DEPTH = 512, // deeper slices are left out
};

struct slice {
    uint64_t start_ns, end_ns;
    const char *name;
    uint32_t parent;
    uint16_t depth;
    bool whole; // false if the recording or a gap cut it: it then ends where it was last known to be open
};
typedef VEC(struct slice) slice_list;

// A thread for its whole life, under its last name.
struct task {
    uint32_t pid, tid; // `pid` is 0 if unknown
    const char *name, *process_name;
    uint64_t born_ns;                  // 0 if before the recording, or unknown
    uint64_t died_ns, process_died_ns; // NEVER_NS if it was not seen to
    uint32_t creator;                  // the task that made it, plus 1; 0 if unknown
    bool ended_by_exec;                // its own, after which it went on as the main thread
    bool target;                       // of the session; in another tool's trace, every task is
    bool selected;                     // passes the filter, and is a target or was named by its id
    span_list states;
    slice_list slices; // a parent comes before its children
    VEC(uint32_t) calls_made;
};
typedef VEC(struct task) task_list;

struct process {
    uint32_t pid;
    const char *name;
    bool selected; // one of its tasks is
    bool name_inferred;
};

// The time between two polls of a looper thread. Only whole turns are listed.
struct turn {
    uint64_t start_ns, end_ns;
    uint32_t task;
    const char *name;   // empty if nothing names it
    bool name_inferred; // from its stacks, and not from a slice
    bool may_be_merged; // found from the thread's sleeps, so it may be several turns
};
typedef VEC(struct turn) turn_list;

// Times that were not seen are 0.
struct binder_call {
    uint64_t sent_ns, received_ns, replied_ns;
    uint64_t end_ns; // when the caller had its answer; if unfinished, when it was last known to wait
    uint64_t lock_wait_ns;
    uint32_t caller, server; // tasks
    uint32_t server_pid;
    uint32_t parent; // the call that the caller was serving
    uint32_t code, flags;
    int64_t bytes, reply_bytes; // -1 if unknown
    const char *method;         // "IFace::method", or empty
    enum call_outcome outcome;
    Perfd__BinderFailure failure;
};

// A value from a time until the next point's.
struct point {
    uint64_t time_ns;
    int64_t value;
};
typedef VEC(struct point) series;

// A wait for the global lock that binder had before Linux 4.14.
struct lock_wait {
    uint64_t start_ns, end_ns;
    uint32_t task;
};

enum cpu_idleness {
    CPU_IDLENESS_UNKNOWN,
    CPU_AWAKE,
    CPU_IDLE, // in the shallowest state; each deeper one is 1 more
};

// Frequencies are in kHz. Before a series' first point, its value is unknown, as it is where a gap made it 0.
struct timeline_cpu {
    uint32_t cluster;                 // its first CPU; the CPU itself if unknown
    uint32_t lowest_khz, highest_khz; // of the hardware; 0 if unknown
    bool polled;                      // changes may have been missed, or seen late
    uint64_t frequency_events;        // from the tracepoint, whether or not they changed anything
    series frequency, lower_limit, upper_limit;
    series idleness;         // of enum cpu_idleness
    VEC(uint32_t) steps_khz; // that the hardware has, where a cluster's first CPU lists them; with repeats
    span_list runs;          // but for the idle thread
};

struct async_slice {
    uint64_t start_ns, end_ns;
    uint32_t pid;
    const char *name, *track;
    bool whole;
};

struct instant {
    uint64_t time_ns;
    uint32_t task; // NOBODY for one from `perfctl mark`
    const char *name, *track;
};

enum counter_kind {
    COUNTER_MARKER,
    COUNTER_TEMPERATURE,
    COUNTER_RESOURCE,
};

struct counter {
    enum counter_kind kind;
    Perfd__Resource resource;
    const char *name;
    uint32_t pid, task; // 0 and NOBODY where it belongs to no process, or to no one thread
    series points;
    uint32_t leader; // of a process's resource: its main thread, which tells apart processes with one pid
};

// Threads move between CPUs, so what one CPU lost may have been any thread's: a gap counts for all of them.
struct gap {
    uint64_t start_ns, end_ns;
    uint64_t events; // 0 if unknown
    source_set sources;
    Perfd__GapCause cause;
};

// A row of Android's frame timeline: the time that a frame was allowed, or the time that it took. An app has
// one of each for every layer that a frame changed, and SurfaceFlinger for every frame of a display.
struct timeline_frame {
    uint64_t start_ns, end_ns;
    int64_t vsync_id, display_vsync_id;
    const char *layer;
    uint32_t pid, task;          // the second is the process's main thread
    uint32_t flags, jank;        // FrameFlag and Jank bits
    Perfd__FramePresent present; // this and `jank` are 0 in an expected frame
    bool whole;                  // false if its end was lost: it then ends where it starts
};
typedef VEC(struct timeline_frame) timeline_frame_list;

// What `am start -W` said of a launch.
struct launch {
    uint64_t asked_ns; // 0 if the session launched nothing
    uint32_t total_ms, wait_ms;
    const char *state; // NULL if the session launched nothing
};

// A process that was ended to free memory.
struct memory_kill {
    uint64_t time_ns;
    uint32_t task; // one of its threads
    const char *killer;
    int32_t oom_score_adj;
    bool has_score, inferred;
};

struct timeline {
    source_set sources;      // that were recorded, even if they had nothing to say
    uint64_t from_ns, to_ns; // what the filter selects of the recording's time; `to_ns` is left out
    bool targets_all;        // the session was of the whole system, or does not say
    bool selects_all;        // every task, and so also what belongs to no known process
    bool filters_threads;    // the filter names processes or threads

    task_list tasks;               // every thread, sampled or traced, in no order
    VEC(struct timeline_cpu) cpus; // by number
    turn_list turns;
    VEC(struct binder_call) calls;
    VEC(struct async_slice) async_slices;
    VEC(struct instant) instants;
    VEC(struct counter) counters; // in no order
    VEC(struct gap) gaps;
    timeline_frame_list expected_frames, actual_frames;
    struct launch launch;
    uint64_t slices_too_deep; // of the whole recording, whatever the filter

    VEC(struct process) processes; // by pid; of those that had the same, the last
    turn_list unfinished_turns;    // still going on when the recording ended
    turn_list render_loops;        // parts of turns in which the thread went on showing frames: no messages
    VEC(struct lock_wait) lock_waits;
    VEC(struct memory_kill) memory_kills; // a process may have several, from each of its threads
};

// Whether anything was traced, apart from those sources.
static inline bool timeline_has_more_than(const struct timeline *timeline, source_set sources)
{
    return timeline->sources & ~sources || timeline->actual_frames.count;
}

void timeline_free(struct timeline *timeline);

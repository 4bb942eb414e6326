// The threads that one of the phone's samplers has seen, and the wait that each is in. A wait whose end is
// not known yet goes to the stream in parts. A zeroed one is empty, and needs its recorder.
#pragma once

#include "daemon/recorder/driver/driver.h"
#include "daemon/recorder/sampling/kept_stack.h"

struct sleeper {
    struct thread thread;
    struct process process;
    uint64_t sampled_ns; // when it last was
    bool is_polling;
    struct trace_event polls[2]; // of that poll: its call, and its return

    bool is_asleep;
    struct kept_stack stack;
    uint32_t cpu;
    uint64_t told_ns; // the stream has that wait up to here; 0 if it is owed no more of it
};

struct sleepers {
    struct recorder *recorder;
    struct map by_tid;
    uint32_t wait_event; // in the stream
    uint64_t from_ns;    // trace events from before are in a gap
};

struct sleeper *sleepers_find(const struct sleepers *sleepers, pid_t tid);

// It takes the place of any with that tid, and has no names yet.
struct sleeper *sleepers_add(struct sleepers *sleepers, pid_t pid, pid_t tid, uint64_t born_ns);

void sleepers_add_trace(const struct sleepers *sleepers, const struct trace_event *event);

// recorder_reach, which first tells the waits so far if a chunk ends there, or if `tells_all`.
void sleepers_reach(struct sleepers *sleepers, uint64_t time_ns, bool tells_all);

// Ends its wait and its poll, if it has them.
void sleepers_wake(const struct sleepers *sleepers, struct sleeper *sleeper, uint64_t time_ns);

// Its wait ends at its `exited_ns`. From when that is set, the wait is not told in parts.
void sleepers_remove(struct sleepers *sleepers, pid_t tid);

// Tells each wait up to that time, and forgets every thread.
void sleepers_end_all(struct sleepers *sleepers, uint64_t time_ns);

void sleepers_free(struct sleepers *sleepers);

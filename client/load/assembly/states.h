// Each task's states over time. The scheduler's events and a thread's own switch records can both tell them,
// so each has a tracker, and the second only fills in where the first knows nothing.
#pragma once

#include "client/model/timeline.h"
#include "client/text/units.h"

struct state_track {
    span_list spans;
    struct state_span last, open; // the first is not in the list yet, and has no end if there is none
    bool known, listed;           // there is an open span; the task is in `known_tasks`
    bool switched;                // it has had a switch of this tracker's kind
    uint64_t early_wake_ns;       // the last wake-up that came while it was still running
};

// A zeroed one is empty. Every function accepts NOBODY, and wants times in order.
struct state_tracker {
    VEC(struct state_track) tracks; // by task
    id_list known_tasks;
    id_list last_to_enter; // by CPU
    uint64_t gap_end_ns;
};

bool states_known(const struct state_tracker *tracker, uint32_t task);

void states_switch_in(struct state_tracker *tracker, uint32_t task, uint64_t time_ns, int32_t cpu);

// `state` is a ThreadState.
void states_switch_out(struct state_tracker *tracker, uint32_t task, uint64_t time_ns, int64_t state);

// The task that entered the CPU last, if it has not been seen to stop; or NOBODY.
uint32_t states_running_on(const struct state_tracker *tracker, int32_t cpu);

// For a tracker that sees all of a CPU's switches, once a task has left it. If another still seems to run
// there, a switch is missing though no loss was reported, and nothing says how long that one ran.
void states_vacate(struct state_tracker *tracker, int32_t cpu);

// The task did something, so it is running, though it was not seen to begin.
void states_seen_running(struct state_tracker *tracker, uint32_t task, uint64_t time_ns, int32_t cpu);

// `doubted_cpu` is where it happened if that may have been in an interrupt, and otherwise TRACE_NO_CPU.
void states_wake(struct state_tracker *tracker, uint32_t task, uint64_t time_ns, uint32_t waker,
                 bool by_interrupt, int32_t doubted_cpu);

void states_blocked_reason(struct state_tracker *tracker, uint32_t task, bool for_io, const char *function);

// Nothing is known of the task from this time.
void states_forget(struct state_tracker *tracker, uint32_t task, uint64_t time_ns);

// Nothing is known of any task in this range.
void states_gap(struct state_tracker *tracker, uint64_t start_ns, uint64_t end_ns);

// Gives the tasks their states, and the CPUs their runs. Frees both trackers, which must have no open span.
void states_finish(struct state_tracker *scheduler, struct state_tracker *own, struct timeline *timeline);

// What a thread's samples say that it was doing at a time. A sample of a running thread stands for the time
// that led up to it, and one of a waiting thread for the whole of its wait.
#pragma once

#include "client/analysis/explain/code.h"
#include "client/model/sample_index.h"

struct moment {
    uint64_t time_ns;
    uint64_t wait_ns; // 0 for a running thread
    const struct stack_meaning *stack;
    uint32_t cpu;
    // Of a method trace.
    bool may_wait;   // it has only the wall clock, and the stack does not show a wait
    uint64_t ran_ns; // up to `time_ns`
};
typedef VEC(struct moment) moment_list;

struct task_samples {
    moment_list running, waiting; // in order of time
    bool read;
};

struct sampled {
    const struct profile *profile;
    uint32_t running_event; // NOBODY if no event measures time on a CPU
    uint64_t period_ns;     // between its samples
    struct sample_index index;
    struct stack_meaning *stacks;
    struct task_samples *tasks;
};

struct sampled sampled_open(const struct profile *profile);

const struct task_samples *sampled_task(struct sampled *sampled, uint32_t task);

// These return the sample that stands for `time_ns`, or NULL, and bring `*until_ns` forward to where the
// answer may change.

// For a thread that is known to be running. Only samples from `from_ns` to `to_ns` are believed.
const struct moment *sampled_running(struct sampled *sampled, uint32_t task, uint64_t time_ns,
                                     uint64_t from_ns, uint64_t to_ns, uint64_t *until_ns);

// For a thread whose state is unknown: a running one's only where the sample itself shows that it ran.
const struct moment *sampled_state(struct sampled *sampled, uint32_t task, uint64_t time_ns,
                                   uint64_t *until_ns);

// The wait that holds this time, or NULL.
const struct moment *sampled_wait(struct sampled *sampled, uint32_t task, uint64_t time_ns);

void sampled_close(struct sampled *sampled);

// Splits a thread's time. It walks from one change to the next, of state, slice, binder call or sample, and
// follows each wait into the thread that it waited for.
#pragma once

#include "client/analysis/explain/sampled.h"
#include "client/analysis/explain/slice_names.h"

// A stretch of the thread that is being split, in which nothing changes.
struct stretch {
    uint64_t start_ns, end_ns;
    const struct cause *cause;
    const struct state_span *state; // or NULL
    const struct binder_call *call; // if the cause is `in_call`
    const struct moment *sample;    // that names its function, or NULL
    uint32_t slice;                 // that names its place, or NOBODY
};

// It owns some of the texts in the splits that it makes.
struct splitter {
    const struct timeline *timeline;
    struct sampled sampled;
    struct slice_names slice_names;
    series gaps;
    uint32_t *highest_khz; // by CPU
    uint8_t *core_classes; // by CPU
    // By task: the first of its process whose name differs only in numbers. A main thread is its own.
    uint32_t *roles;
    struct map producers; // see producers_find
    // Or NULL.
    void (*visit)(void *context, const struct stretch *stretch);
    void *context;
    bool marks_calls; // a call's time on a CPU, or waiting for one, is kept apart from the thread's other
                      // such time
    bool is_shallow;  // it follows no wait, so that its work is only that of the one thread
    uint64_t steps;   // taken so far
};

struct splitter *splitter_new(const struct profile *profile);

// Adds parts that add up to the range.
void splitter_split(struct splitter *splitter, struct split *split, uint32_t task, uint64_t from_ns,
                    uint64_t to_ns);

void splitter_free(struct splitter *splitter);

// Whether a kill, and no ordinary wake-up, ended `wait`, which is one of the task's spans and has a waker.
bool kill_ended_wait(const struct timeline *timeline, uint32_t task, const struct state_span *wait);

// For each thread that swaps buffers, the one that prepares its frames, plus 1.
struct map producers_find(const struct profile *profile);

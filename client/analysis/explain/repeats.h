// What repeats.c, which sums small costs by place, shares with repeats_join.c.
#pragma once

#include "client/analysis/explain/steps.h"
#include "client/analysis/explain/work_intervals.h"
#include "common/base/clock.h"

enum {
    FEWEST_BUDGETS = 2 // that a sum takes
};

#define LEAST_RUNNING_NS (250 * NS_PER_MS)

// One time that a place was entered.
struct visit {
    uint64_t id, ns;
    struct interval interval;
};

struct repeat {
    struct cause key;
    bool has_key, has_callees;
    uint32_t joined;     // the one that it is counted with, plus 1; or 0
    size_t other_places; // that wait for its lock, and have joined it
    bool is_on_main, matters, has_lock;
    bool has_other_threads; // than its first visit's
    id_list stacks;         // of a main thread's own function
    uint64_t ns, running_ns, runnable_ns, waiting_ns, lock_ns;
    uint64_t slow_ns; // in slow spans
    VEC(struct visit) visits;
    VEC(uint64_t) frames; // the end of each that it was in
    uint32_t finding;     // plus 1, or 0
};

struct repeats {
    struct explanation *explanation;
    struct key_table keys;
    VEC(struct repeat) list;
    struct split split;
    uint64_t last_step; // of the splitter's, in which waits are followed
    bool any_matters, has_frames, has_followed_waits;
    bool is_game;          // which is meant to be busy all the time
    bool *is_main;         // by task
    interval_list *frames; // by task: the UI thread's part of each
    uint64_t *work_ns;     // by task
    uint32_t busiest;      // of the other threads, or NOBODY
    // What is being split.
    const turn_list *turns;
    const struct interval *at;
};

// The one that the cause is counted with. It may move the list.
struct repeat *repeat_of(struct repeats *repeats, const struct cause *cause);

void repeat_add_visit(struct repeat *repeat, struct visit visit);
void repeat_free(struct repeat *repeat);
void repeats_follow_waits(struct repeats *repeats);

// Within the selected time.
uint64_t task_lifetime_ns(const struct profile *profile, const struct task *task);

// Returns whether any place has joined another.
bool repeats_join(struct repeats *repeats);

// Where a thread's wall time went, as a tree of parts. The parts at the top add up to the time that was
// split, and a part's children, if it has any, add up to the part: they say what the binder server, the
// lock's owner or the waker did meanwhile, or who had the CPU.
#pragma once

#include "client/model/core_classes.h"
#include "client/model/profile.h"
#include "client/text/units.h"

enum part_kind {
    PART_RUNNING,
    PART_RUNNABLE,
    PART_BINDER,
    PART_LOCK,
    PART_DISK,
    PART_SLEEP,   // for a time that it chose
    PART_BLOCKED, // for anything else
    PART_UNKNOWN,
    PART_NOT_FOLLOWED, // the chain of waits had come back to this thread, or grown too long
    PART_NOT_STARTED,  // a cold start begins before its process does
    // Only under PART_RUNNABLE.
    PART_BEHIND,
    PART_CPU_IDLE,
    // Only under PART_BINDER.
    PART_QUEUED,
    PART_REPLY,
    PART_KIND_COUNT,
};

// The runtime's or the toolkit's own work, where a slice shows it.
enum activity {
    ACTIVITY_NONE,
    ACTIVITY_GARBAGE_COLLECTION,
    ACTIVITY_CLASS_LOADING,
    ACTIVITY_JIT,
    ACTIVITY_RECOMPOSITION,
};

// Times with the same cause and the same parent are one part. Texts are the profile's or the splitter's, and
// empty if unknown.
struct cause {
    const char *function; // the program's own, or failing that the nearest to it
    const char *slice;    // the innermost
    const char *section;  // the innermost slice that the app itself traced
    const char *detail;   // the binder method, the lock, or the kernel function that it was blocked in
    uint32_t task;        // whose time it is; for PART_BEHIND, who had the CPU; else NOBODY
    uint32_t peer;        // the server's thread, the lock's owner or the waker; or NOBODY
    uint32_t peer_pid;    // the server's
    source_set missing;   // the sources that would tell more
    enum part_kind kind;
    enum activity activity;
    bool function_is_own;
    bool uninterruptible;
    bool peer_inferred; // as the thread before it in a pipeline, though a timer woke it
    bool waker_in_doubt;
    bool inferred;           // from samples, since the thread's states were not recorded
    bool woken_by_interrupt; // a timer or a device
    bool owner_named;        // by a contention slice; else `peer` only let the lock go at the end of the wait
    bool in_call; // it is a binder call's, in no place of the program's own; see `splitter.marks_calls`
    bool lost;    // events that would tell were recorded, and lost
};

// One with empty texts, and no peer.
struct cause cause_blank(enum part_kind kind, uint32_t task);

// The program's own function, or else its own section; or empty.
static inline const char *cause_own_place(const struct cause *cause)
{
    return cause->function_is_own ? cause->function : cause->section;
}

// The best name for where it was: that, or else any function or slice.
static inline const char *cause_place(const struct cause *cause)
{
    return *cause_own_place(cause) ? cause_own_place(cause)
           : *cause->function      ? cause->function
                                   : cause->slice;
}

// Also where only the stack or the waker suggests one.
static inline bool cause_is_call(const struct cause *cause)
{
    return cause->kind == PART_BINDER || cause->missing & SOURCE_BIT(SOURCE_BINDER);
}

enum {
    MAX_LISTED_CPUS = 12
};

// Where running time ran, and how fast.
struct cpu_use {
    // The first CPUs that it ran on, which on a phone are all of them.
    uint16_t cpus[MAX_LISTED_CPUS], cpu_count;
    uint64_t cpu_ns[MAX_LISTED_CPUS];
    struct core_use {
        uint64_t ns;
        uint64_t known_ns; // for which the frequency is known
        double khz_ns;     // the sum of frequency times time
    } cores[CORE_CLASS_COUNT];
    uint64_t held_ns;                // at an upper limit below what the CPU can do
    uint32_t limit_khz, highest_khz; // the main such limit, and what that CPU can do
    uint64_t lead_ns;                // of that limit over the others
};

struct part {
    struct cause cause;
    uint64_t ns;
    uint32_t parent, first_child, next_sibling; // or NOBODY; siblings are largest first once it is sorted
    // The cause is that of its longest stretch, for what may differ between stretches: the thread that served
    // a binder call, and the slice, if there is a function.
    uint64_t longest_ns;
    const char *call; // what `cause.function` had called in that stretch, or empty
    struct cpu_use cpu_use;
};

// A zeroed one is empty.
struct split {
    VEC(struct part) parts; // after their parents
    uint32_t first;         // the largest at the top, once it is sorted; NOBODY if there is none
    struct key_table index;
    // NULL, or for each task one that stands for it, so that the threads of a pool share their parts.
    const uint32_t *roles;
};

// Adds `from`'s time to the part that has its cause under `parent`, and returns that part.
uint32_t split_add(struct split *split, uint32_t parent, const struct part *from);

// The part that has this cause under `parent`, or NULL. Only for a split that is finished, and not sorted.
const struct part *split_find(struct split *split, uint32_t parent, const struct cause *cause);

// Adds a part of another, sorted, split to the top of this one, with all that is under it. It joins the part
// that was added with the same `key`, or if that is NULL, with the same cause.
void split_merge(struct split *split, const struct split *other, const struct part *part,
                 const struct cause *key);

// An id that is the same for causes that belong in one part. `scope` keeps groups of them apart.
uint32_t cause_intern(struct key_table *table, uint32_t scope, const struct cause *cause);

// 0 if unknown.
uint64_t core_use_average_khz(const struct core_use *use);

// The kind of core that had the most time.
enum core_class cpu_use_main_class(const struct cpu_use *cpu_use);

void cpu_use_add(struct cpu_use *sum, const struct cpu_use *more);

// Links siblings. Nothing can be added afterwards.
void split_sort(struct split *split);

void split_free(struct split *split);

#define SPLIT_EACH(item, split, first)                                                            \
    for (const struct part *item = (first) == NOBODY ? NULL : &(split)->parts.items[first]; item; \
         item = item->next_sibling == NOBODY ? NULL : &(split)->parts.items[item->next_sibling])

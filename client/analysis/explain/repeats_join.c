// Places that are one cause are summed as one: those that wait for one lock, and those under one caller.
#include "client/analysis/explain/locks.h"
#include "client/analysis/explain/repeats.h"
#include "client/model/lookup.h"

enum {
    UNDER_PERCENT = 90 // of a function's samples, for it to be summed under a caller
};

// Of a thread's lifetime in the recording.
#define CALLEES_SHARE 0.35

static int compare_visits(const void *left, const void *right)
{
    const struct interval *a = &((const struct visit *)left)->interval,
                          *b = &((const struct visit *)right)->interval;
    return a->task != b->task ? COMPARE(a->task, b->task) : COMPARE(a->start_ns, b->start_ns);
}

// Two places may have had a part each of one visit, or of one frame.
static void remove_doubles(struct repeat *repeat)
{
    struct repeat parts = *repeat;
    VEC_SORT(&parts.visits, compare_visits);
    VEC_SORT(&parts.frames, compare_times);
    memset(&repeat->visits, 0, sizeof repeat->visits);
    VEC_EACH (visit, &parts.visits)
        repeat_add_visit(repeat, *visit);
    VEC_FREE(&parts.visits);
    repeat->frames.count = 0;
    VEC_EACH (end_ns, &parts.frames)
        if (!repeat->frames.count || repeat->frames.items[repeat->frames.count - 1] != *end_ns)
            repeat->frames.items[repeat->frames.count++] = *end_ns;
}

// Moves the sums of those that have joined another.
static void move_joined(struct repeats *repeats)
{
    VEC_EACH (part, &repeats->list) {
        if (!part->joined)
            continue;
        struct repeat *whole = repeat_of(repeats, &part->key);
        VEC_EACH (visit, &part->visits)
            VEC_PUSH(&whole->visits, *visit);
        VEC_EACH (end_ns, &part->frames)
            VEC_PUSH(&whole->frames, *end_ns);
        whole->is_on_main |= part->is_on_main;
        whole->ns += part->ns;
        whole->running_ns += part->running_ns;
        whole->runnable_ns += part->runnable_ns;
        whole->waiting_ns += part->waiting_ns;
        whole->lock_ns += part->lock_ns;
        whole->slow_ns += part->slow_ns;
        repeat_free(part);
        *part = (struct repeat){part->key, part->has_key, .joined = part->joined};
    }
    VEC_EACH (repeat, &repeats->list)
        if (repeat->has_callees || repeat->has_lock)
            remove_doubles(repeat);
}

static bool is_for_lock(const struct repeat *repeat)
{
    return !repeat->key.activity && repeat->lock_ns > (repeat->ns - repeat->runnable_ns) / 2;
}

// Places that mostly wait for one lock join the one that waited most, or a main thread's. Returns whether any
// did.
static bool join_by_lock(struct repeats *repeats)
{
    size_t places = 0;
    uint64_t ns = 0, slow_ns = 0;
    VEC_EACH (repeat, &repeats->list) {
        places += is_for_lock(repeat);
        ns += is_for_lock(repeat) ? repeat->lock_ns : 0;
        slow_ns += is_for_lock(repeat) ? repeat->slow_ns : 0;
    }
    if (places < 2 || ns < slow_ns + FEWEST_BUDGETS * repeats->explanation->frames->budget_ns)
        return false;
    repeats_follow_waits(repeats);
    struct locks *locks = locks_find_in(repeats->explanation, &repeats->split);
    struct id_table firsts = {0};
    bool any_joined = false;
    for (int pass = 0; pass < 2; pass++) {
        SPLIT_EACH (part, &repeats->split, repeats->split.first) {
            struct repeat *repeat = repeat_of(repeats, &part->cause);
            if (part->cause.kind != PART_LOCK || repeat->has_lock || !is_for_lock(repeat) ||
                repeat->is_on_main == pass)
                continue;
            uint32_t id = repeat - repeats->list.items;
            uint32_t first = id_table_intern(&firsts, locks_identify(locks, &part->cause), id);
            struct repeat *other = &repeats->list.items[first];
            repeat->has_lock = true;
            repeat->joined = first == id ? 0 : first + 1;
            other->other_places += *cause_place(&repeat->key) && *cause_place(&other->key) &&
                                   cause_place(&repeat->key) != cause_place(&other->key);
            any_joined |= first != id;
        }
    }
    id_table_free(&firsts);
    locks_free(locks);
    return any_joined;
}

struct link {
    uint32_t repeat, caller;
};

static bool may_join_caller(const struct repeat *repeat, uint32_t task)
{
    return repeat->key.task == task && repeat->stacks.count && !repeat->matters && !repeat->joined &&
           repeat->slow_ns <= repeat->ns / 2 && repeat->running_ns > repeat->waiting_ns;
}

// Work that is spread over many functions joins the innermost caller that has enough of it. Returns whether
// it did.
static bool join_by_caller(struct repeats *repeats, uint32_t task)
{
    const struct explanation *explanation = repeats->explanation;
    const struct profile *profile = explanation->profile;
    double least =
        MAX(LEAST_RUNNING_NS,
            (double)task_lifetime_ns(profile, &profile->timeline.tasks.items[task]) * CALLEES_SHARE);
    if (repeats->is_game || (double)repeats->work_ns[task] < least)
        return false;
    struct map loops = common_caller_loops(explanation, task, CLUE_POLL | CLUE_SLEEP);
    uint64_t *sums = xcalloc(profile->functions.count + 1, sizeof *sums);
    VEC(struct link) links = {0};
    VEC_EACH (repeat, &repeats->list) {
        if (!may_join_caller(repeat, task))
            continue;
        id_list callers = common_callers_of(explanation, &repeat->stacks, &loops, UNDER_PERCENT);
        VEC_EACH (caller, &callers) {
            sums[*caller] += repeat->running_ns;
            VEC_PUSH(&links, (struct link){repeat - repeats->list.items, *caller});
        }
        VEC_FREE(&callers);
    }
    uint32_t best = NOBODY;
    VEC_EACH (link, &links)
        if ((double)sums[link->caller] >= least && (best == NOBODY || sums[link->caller] < sums[best]))
            best = link->caller;
    if (best != NOBODY) {
        struct cause cause = cause_blank(PART_RUNNING, task);
        cause.function = profile->functions.items[best].name;
        cause.function_is_own = true;
        struct repeat *whole = repeat_of(repeats, &cause);
        uint32_t id = whole - repeats->list.items;
        whole->has_callees = true;
        VEC_EACH (link, &links)
            if (link->caller == best && link->repeat != id)
                repeats->list.items[link->repeat].joined = id + 1;
    }
    VEC_FREE(&links);
    free(sums);
    map_free(&loops);
    return best != NOBODY;
}

bool repeats_join(struct repeats *repeats)
{
    bool any_joined = join_by_lock(repeats);
    for (uint32_t task = 0; task < repeats->explanation->profile->timeline.tasks.count; task++)
        any_joined |= repeats->is_main[task] && join_by_caller(repeats, task);
    if (any_joined)
        move_joined(repeats);
    return any_joined;
}

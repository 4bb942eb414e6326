#include "client/analysis/explain/locks.h"

#include "common/base/text.h"

enum clue_kind {
    BY_PLACE,
    BY_NAME,
    BY_HOLDERS_PLACE,
    BY_HOLDER,
};

// A forest of clues, in which each tree is a lock.
struct locks {
    const struct task *tasks;
    struct key_table clues;
    id_list parents;
};

// Otherwise the detail is a kernel function, or says only that it is a monitor.
static bool names_lock(const struct cause *wait)
{
    return strchr(wait->detail, ' ') && !text_starts_with(wait->detail, "a monitor");
}

// ART's own locks are taken all over an app's code.
static bool is_runtimes(const struct cause *wait)
{
    return names_lock(wait) && !text_starts_with(wait->detail, "the monitor");
}

static uint32_t root_of(struct locks *locks, const struct cause *wait, enum clue_kind kind, uint64_t value)
{
    const uint64_t key[] = {map_pair(locks->tasks[wait->task].pid, kind), value};
    uint32_t id = key_table_intern(&locks->clues, key, sizeof key);
    if (id == locks->parents.count)
        VEC_PUSH(&locks->parents, id);
    uint32_t *parents = locks->parents.items;
    while (parents[id] != id)
        id = parents[id] = parents[parents[id]];
    return id;
}

static bool is_anonymous(const struct cause *wait)
{
    return !names_lock(wait) && !*cause_place(wait);
}

uint32_t locks_identify(struct locks *locks, const struct cause *wait)
{
    return names_lock(wait)     ? root_of(locks, wait, BY_NAME, text_key(wait->detail))
           : is_anonymous(wait) ? root_of(locks, wait, BY_HOLDER, wait->peer)
                                : root_of(locks, wait, BY_PLACE, text_key(cause_place(wait)));
}

static void join(struct locks *locks, const struct cause *wait, enum clue_kind kind, uint64_t value)
{
    uint32_t root = locks_identify(locks, wait), other = root_of(locks, wait, kind, value);
    locks->parents.items[other] = root;
}

static void take_wait(struct locks *locks, const struct split *split, const struct part *part,
                      struct map *holders)
{
    const struct cause *wait = &part->cause;
    if (is_runtimes(wait))
        return;
    if (*cause_own_place(wait))
        join(locks, wait, BY_PLACE, text_key(cause_own_place(wait)));
    const struct cause *held =
        part->first_child == NOBODY ? NULL : &split->parts.items[part->first_child].cause;
    if (held && *cause_own_place(held))
        join(locks, wait, BY_HOLDERS_PLACE, text_key(cause_own_place(held)));
    // A wait that has no name goes with the first that has one and the same holder.
    if (wait->peer != NOBODY && !is_anonymous(wait) && !map_get(holders, wait->peer)) {
        map_put(holders, wait->peer, true);
        join(locks, wait, BY_HOLDER, wait->peer);
    }
}

static void take_waits(struct locks *locks, const struct split *split, struct map *holders)
{
    SPLIT_EACH (part, split, split->first)
        if (part->cause.kind == PART_LOCK)
            take_wait(locks, split, part, holders);
}

struct locks *locks_find_in(const struct explanation *explanation, const struct split *split)
{
    struct locks *locks = NEW_WITH(struct locks, .tasks = explanation->profile->timeline.tasks.items);
    struct map holders = {0};
    take_waits(locks, split, &holders);
    map_free(&holders);
    return locks;
}

struct locks *locks_find(const struct explanation *explanation)
{
    struct locks *locks = NEW_WITH(struct locks, .tasks = explanation->profile->timeline.tasks.items);
    struct map holders = {0};
    VEC_EACH (span, &explanation->spans)
        take_waits(locks, &span->split, &holders);
    map_free(&holders);
    return locks;
}

void locks_improve_name(struct cause *wait, const struct cause *other)
{
    wait->kind = PART_LOCK;
    if (!names_lock(wait) && names_lock(other))
        wait->detail = other->detail;
    if (*cause_place(wait))
        return;
    wait->function = other->function;
    wait->function_is_own = other->function_is_own;
    wait->section = other->section;
    wait->slice = other->slice;
}

void locks_free(struct locks *locks)
{
    key_table_free(&locks->clues);
    VEC_FREE(&locks->parents);
    free(locks);
}

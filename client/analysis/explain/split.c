#include "client/analysis/explain/split.h"

#include <math.h>

struct cause cause_blank(enum part_kind kind, uint32_t task)
{
    return (struct cause){
        .kind = kind, .task = task, .peer = NOBODY, .function = "", .slice = "", .section = "", .detail = ""};
}

uint32_t cause_intern(struct key_table *table, uint32_t scope, const struct cause *cause)
{
    const uint64_t key[] = {
        text_key(cause->function),
        text_key(*cause->function ? "" : cause->slice),
        text_key(cause->function_is_own ? "" : cause->section),
        text_key(cause->detail),
        map_pair(cause->task, cause->kind == PART_BINDER ? cause->peer_pid : cause->peer),
        map_pair(scope, cause->missing << 16 | cause->in_call << 15 | cause->kind << 8 |
                            cause->activity << 5 | cause->peer_inferred << 4 | cause->uninterruptible << 3 |
                            cause->inferred << 2 | cause->woken_by_interrupt << 1 | cause->lost),
    };
    return key_table_intern(table, key, sizeof key);
}

static void add_cpu(struct cpu_use *cpu_use, uint16_t cpu, uint64_t ns)
{
    size_t place = 0;
    while (place < cpu_use->cpu_count && cpu_use->cpus[place] < cpu)
        place++;
    if (place == cpu_use->cpu_count || cpu_use->cpus[place] != cpu) {
        if (cpu_use->cpu_count == MAX_LISTED_CPUS)
            return;
        for (size_t i = cpu_use->cpu_count++; i > place; i--) {
            cpu_use->cpus[i] = cpu_use->cpus[i - 1];
            cpu_use->cpu_ns[i] = cpu_use->cpu_ns[i - 1];
        }
        cpu_use->cpus[place] = cpu;
        cpu_use->cpu_ns[place] = 0;
    }
    cpu_use->cpu_ns[place] += ns;
}

uint64_t core_use_average_khz(const struct core_use *use)
{
    return use->known_ns ? llround(use->khz_ns / (double)use->known_ns) : 0;
}

enum core_class cpu_use_main_class(const struct cpu_use *cpu_use)
{
    enum core_class best = 0;
    for (enum core_class class = 1; class < CORE_CLASS_COUNT; class ++)
        best = cpu_use->cores[class].ns > cpu_use->cores[best].ns ? class : best;
    return best;
}

void cpu_use_add(struct cpu_use *sum, const struct cpu_use *more)
{
    for (size_t i = 0; i < more->cpu_count; i++)
        add_cpu(sum, more->cpus[i], more->cpu_ns[i]);
    for (size_t i = 0; i < CORE_CLASS_COUNT; i++) {
        sum->cores[i].ns += more->cores[i].ns;
        sum->cores[i].known_ns += more->cores[i].known_ns;
        sum->cores[i].khz_ns += more->cores[i].khz_ns;
    }
    sum->held_ns += more->held_ns;
    // A majority vote, which finds the limit that held it longest if any one did for half the time.
    bool same = more->limit_khz == sum->limit_khz && more->highest_khz == sum->highest_khz;
    if (!same && more->lead_ns > sum->lead_ns) {
        sum->limit_khz = more->limit_khz;
        sum->highest_khz = more->highest_khz;
    }
    sum->lead_ns = same ? sum->lead_ns + more->lead_ns
                        : MAX(sum->lead_ns, more->lead_ns) - MIN(sum->lead_ns, more->lead_ns);
}

static uint32_t id_of(struct split *split, uint32_t parent, struct cause key)
{
    if (split->roles && key.task != NOBODY)
        key.task = split->roles[key.task];
    if (split->roles && key.peer != NOBODY)
        key.peer = split->roles[key.peer];
    // Which thread of a server's pool took a call is chance.
    if (parent != NOBODY && split->parts.items[parent].cause.kind == PART_BINDER)
        key.task = NOBODY;
    return cause_intern(&split->index, parent, &key);
}

const struct part *split_find(struct split *split, uint32_t parent, const struct cause *cause)
{
    uint32_t id = id_of(split, parent, *cause);
    return id < split->parts.count ? &split->parts.items[id] : NULL;
}

static uint32_t add_as(struct split *split, uint32_t parent, const struct part *from, const struct cause *key)
{
    uint32_t id = id_of(split, parent, *key);
    if (id == split->parts.count)
        VEC_PUSH(&split->parts,
                 ((struct part){.parent = parent, .first_child = NOBODY, .next_sibling = NOBODY}));

    struct part *part = &split->parts.items[id];
    if (from->longest_ns >= part->longest_ns) {
        part->cause = from->cause;
        part->longest_ns = from->longest_ns;
        part->call = from->call;
    }
    part->ns += from->ns;
    if (from->cause.kind == PART_RUNNING)
        cpu_use_add(&part->cpu_use, &from->cpu_use);
    return id;
}

uint32_t split_add(struct split *split, uint32_t parent, const struct part *from)
{
    return add_as(split, parent, from, &from->cause);
}

// The splitter bounds the depth.
static void merge_under(struct split *split, uint32_t parent, const struct split *other,
                        const struct part *part, const struct cause *key)
{
    uint32_t id = add_as(split, parent, part, key);
    SPLIT_EACH (child, other, part->first_child)
        merge_under(split, id, other, child, &child->cause);
}

void split_merge(struct split *split, const struct split *other, const struct part *part,
                 const struct cause *key)
{
    merge_under(split, NOBODY, other, part, key ? key : &part->cause);
}

struct ranked_part {
    uint64_t ns;
    uint32_t id;
};

static int compare_smallest(const void *left, const void *right)
{
    const struct ranked_part *a = left, *b = right;
    return a->ns != b->ns ? COMPARE(a->ns, b->ns) : COMPARE(b->id, a->id);
}

void split_sort(struct split *split)
{
    key_table_free(&split->index);
    VEC(struct ranked_part) ranks = {0};
    for (uint32_t id = 0; id < split->parts.count; id++)
        VEC_PUSH(&ranks, ((struct ranked_part){split->parts.items[id].ns, id}));
    VEC_SORT(&ranks, compare_smallest);
    split->first = NOBODY;
    VEC_EACH (rank, &ranks) {
        struct part *part = &split->parts.items[rank->id];
        uint32_t *first =
            part->parent == NOBODY ? &split->first : &split->parts.items[part->parent].first_child;
        part->next_sibling = *first;
        *first = rank->id;
    }
    VEC_FREE(&ranks);
}

void split_free(struct split *split)
{
    VEC_FREE(&split->parts);
    key_table_free(&split->index);
}

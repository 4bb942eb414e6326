// From the parts of slow spans to findings: one cause is one finding, whichever spans and threads it held up.
#include "client/analysis/explain/locks.h"
#include "client/analysis/explain/steps.h"

enum {
    // A part is a cause of its span if it has a fifth of it; or a twentieth, and would be slow by itself.
    MAJOR_DIVISOR = 5,
    MINOR_DIVISOR = 20,
};

// Shares of a span's time that count as harm: of one that is barely slow, and of a thread that nobody
// watches.
#define LEAST_HARM 0.25
#define BACKGROUND_HARM 0.25

// The parts with one key.
struct group {
    struct cause key;
    uint32_t finding; // plus 1, or 0
    uint32_t round;   // that `ns` and `parts` are of
    uint32_t rest;    // the group of all that is too small on its thread, and of its kind
    uint64_t ns;
    size_t parts;
    bool is_cause; // by itself, of some span
    uint64_t ns_by_kind[SPAN_KIND_COUNT];
};

struct grouping {
    struct explanation *explanation;
    struct repeats *repeats;
    struct locks *locks;
    struct key_table keys;
    VEC(struct group) groups;
    struct id_table thread_places, holder_places; // by finding and task
    uint32_t span, round;                         // the second counts the spans that have been summed
    id_list part_groups; // of that span's parts, in their order; NOBODY for one that is left out
};

static const struct slow_span *span_of(const struct grouping *grouping)
{
    return &grouping->explanation->spans.items[grouping->span];
}

// A start-up's causes are kept apart, since they have other remedies.
static struct group *group_of(struct grouping *grouping, struct cause key, uint32_t lock)
{
    uint32_t id = cause_intern(&grouping->keys, lock * 2 + (span_of(grouping)->kind == SPAN_STARTUP), &key);
    if (id == grouping->groups.count)
        VEC_PUSH(&grouping->groups, (struct group){.key = key});
    struct group *group = &grouping->groups.items[id];
    if (group->round != grouping->round) {
        group->round = grouping->round;
        group->ns = group->parts = 0;
    }
    return group;
}

static struct group *group_of_cause(struct grouping *grouping, struct cause cause)
{
    const uint32_t *roles = grouping->explanation->splitter->roles;
    if (cause.kind == PART_LOCK)
        return group_of(grouping, cause_blank(PART_LOCK, NOBODY),
                        locks_identify(grouping->locks, &cause) + 1);
    // Where a thread was when it lost the CPU is chance.
    if (cause.kind == PART_RUNNABLE)
        return group_of(grouping, cause_blank(PART_RUNNABLE, roles[cause.task]), 0);
    cause.task = roles[cause.task];
    cause.peer = cause.peer == NOBODY ? NOBODY : roles[cause.peer];
    if (*cause.section && !cause.function_is_own)
        cause.function = "";
    if (*cause.section || cause.activity)
        cause.slice = "";
    if (cause.activity)
        cause.section = "";
    return group_of(grouping, cause, 0);
}

static bool is_cause(const struct grouping *grouping, uint64_t ns)
{
    uint64_t wall_ns = span_of(grouping)->wall_ns;
    return ns >= wall_ns / MAJOR_DIVISOR ||
           (ns >= wall_ns / MINOR_DIVISOR && ns > grouping->explanation->frames->budget_ns);
}

// One of Android's own slices says little, so a thread that runs through several is better taken whole.
static bool is_large(const struct grouping *grouping, const struct group *group)
{
    const struct cause *key = &group->key;
    bool vague = key->kind == PART_RUNNING && !*key->function && !*key->section && !key->activity;
    return vague ? group->ns >= span_of(grouping)->wall_ns / 4 * 3 : is_cause(grouping, group->ns);
}

// What is the cause of one span is no part of another's rest.
static bool stands_alone(const struct grouping *grouping, const struct group *group)
{
    return group->is_cause && group->ns >= span_of(grouping)->wall_ns / MINOR_DIVISOR;
}

static void add_share(thread_shares *shares, struct id_table *places, uint32_t finding, uint32_t task,
                      uint64_t ns)
{
    uint32_t place = id_table_intern(places, map_pair(finding, task), shares->count);
    if (place == shares->count)
        VEC_PUSH(shares, (struct thread_share){.task = task});
    shares->items[place].ns += ns;
}

// Its share of the time by which the span was late. A frame that is barely late is still shown a vsync later.
static double harm_of(const struct explanation *explanation, const struct slow_span *span, uint64_t ns)
{
    double threshold = (double)explanation->counts[span->kind].threshold_ns / (double)span->wall_ns;
    double late =
        span->kind == SPAN_FRAME ? MIN(MAX(1 - threshold, threshold), 1) : MAX(1 - threshold, LEAST_HARM);
    return (double)ns * late * (explanation->is_waited_for[span->task] ? 1 : BACKGROUND_HARM);
}

static void add_to_finding(struct grouping *grouping, struct group *group, const struct part *part)
{
    struct explanation *explanation = grouping->explanation;
    const struct slow_span *span = span_of(grouping);
    if (!group->finding) {
        findings_add(explanation, FINDING_SLOW_SPANS, span->kind);
        group->finding = explanation->findings.count;
    }
    struct finding *finding = &explanation->findings.items[group->finding - 1];
    if (!finding->shares.count || finding->shares.items[finding->shares.count - 1].span != grouping->span)
        VEC_PUSH(&finding->shares, ((struct finding_share){.span = grouping->span}));
    finding->shares.items[finding->shares.count - 1].ns += part->ns;
    finding->count = finding->shares.count;
    finding->ns += part->ns;
    finding->harm += harm_of(explanation, span, part->ns);
    group->ns_by_kind[span->kind] += part->ns;
    finding->kind =
        group->ns_by_kind[span->kind] > group->ns_by_kind[finding->kind] ? span->kind : finding->kind;

    bool is_lock = part->cause.kind == PART_LOCK;
    add_share(&finding->threads, &grouping->thread_places, group->finding, part->cause.task, part->ns);
    if (is_lock && part->cause.peer != NOBODY)
        add_share(&finding->holders, &grouping->holder_places, group->finding, part->cause.peer, part->ns);
    bool is_one_lock = is_lock && group->key.task == NOBODY;
    if (is_one_lock)
        locks_improve_name(&finding->subject, &part->cause);
    split_merge(&finding->split, &span->split, part, is_one_lock ? &group->key : NULL);
}

static void sum_groups(struct grouping *grouping)
{
    const struct slow_span *span = span_of(grouping);
    grouping->part_groups.count = 0;
    grouping->round++;
    SPLIT_EACH (part, &span->split, span->split.first) {
        bool is_left_out = idle_is_pacing(grouping->explanation, span, part) ||
                           (span->kind != SPAN_STARTUP && repeats_cover(grouping->repeats, &part->cause));
        struct group *group = is_left_out ? NULL : group_of_cause(grouping, part->cause);
        VEC_PUSH(&grouping->part_groups, group ? (uint32_t)(group - grouping->groups.items) : NOBODY);
        if (group)
            group->ns += part->ns;
    }
}

// Returns the largest sum, of a group or of a rest.
static uint64_t sum_rests(struct grouping *grouping)
{
    const struct split *split = &span_of(grouping)->split;
    const uint32_t *id = grouping->part_groups.items;
    uint64_t largest_ns = 0;
    SPLIT_EACH (part, split, split->first) {
        uint32_t place = *id++;
        largest_ns = MAX(largest_ns, place == NOBODY ? part->ns : grouping->groups.items[place].ns);
        if (place == NOBODY || stands_alone(grouping, &grouping->groups.items[place]))
            continue;
        struct cause many =
            cause_blank(part->cause.kind, grouping->explanation->splitter->roles[part->cause.task]);
        many.detail = "many";
        struct group *rest = group_of(grouping, many, 0), *group = &grouping->groups.items[place];
        group->rest = rest - grouping->groups.items;
        rest->ns += part->ns;
        rest->parts += !group->parts++;
        largest_ns = MAX(largest_ns, rest->ns);
    }
    return largest_ns;
}

static void mark_causes(struct grouping *grouping)
{
    sum_groups(grouping);
    VEC_EACH (id, &grouping->part_groups)
        if (*id != NOBODY)
            grouping->groups.items[*id].is_cause |= is_large(grouping, &grouping->groups.items[*id]);
}

static void group_span(struct grouping *grouping)
{
    sum_groups(grouping);
    uint64_t largest_ns = sum_rests(grouping);
    const struct split *split = &span_of(grouping)->split;
    const uint32_t *id = grouping->part_groups.items;
    SPLIT_EACH (part, split, split->first) {
        uint32_t place = *id++;
        if (place == NOBODY)
            continue;
        struct group *group = &grouping->groups.items[place], *rest = &grouping->groups.items[group->rest];
        if (stands_alone(grouping, group))
            add_to_finding(grouping, group, part);
        else if (is_cause(grouping, rest->ns) || rest->ns == largest_ns)
            add_to_finding(grouping, rest->parts > 1 ? rest : group, part);
    }
}

static int compare_shares(const void *left, const void *right)
{
    const struct finding_share *a = left, *b = right;
    return a->ns != b->ns ? COMPARE(b->ns, a->ns) : COMPARE(a->span, b->span);
}

// The waits for one lock are one part, under the best names that any of them had. Not all had a holder to
// follow.
static void finish_lock(struct finding *finding)
{
    struct split *split = &finding->split;
    locks_improve_name(&split->parts.items[0].cause, &finding->subject);
    uint64_t followed_ns = 0;
    VEC_EACH (part, &split->parts)
        followed_ns += part->parent == 0 ? part->ns : 0;
    if (followed_ns && followed_ns < finding->ns)
        split_add(
            split, 0,
            &(struct part){cause_blank(PART_NOT_FOLLOWED, NOBODY), finding->ns - followed_ns, .call = ""});
}

void causes_add_findings(struct explanation *explanation, struct repeats *repeats, bool all)
{
    struct grouping grouping = {explanation, repeats, .locks = locks_find(explanation)};
    for (int pass = 0; pass < 2; pass++)
        for (grouping.span = 0; grouping.span < explanation->spans.count; grouping.span++)
            if (span_of(&grouping)->slow || (all && !span_of(&grouping)->idle))
                (pass ? group_span : mark_causes)(&grouping);
    VEC_EACH (finding, &explanation->findings) {
        VEC_SORT(&finding->shares, compare_shares);
        if (finding->subject.kind == PART_LOCK)
            finish_lock(finding);
    }
    locks_free(grouping.locks);
    key_table_free(&grouping.keys);
    VEC_FREE(&grouping.groups);
    id_table_free(&grouping.thread_places);
    id_table_free(&grouping.holder_places);
    VEC_FREE(&grouping.part_groups);
}

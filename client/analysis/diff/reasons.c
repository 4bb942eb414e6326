// Why a start-up, a frame time or a section changed: the difference between the two sides' splits.
#include <math.h>
#include <string.h>

#include "client/analysis/diff/comparison.h"

enum {
    MAX_REASONS = 5,
    MAX_CANDIDATES = 100,
};

// Of all that moved the change's way; and for a change that fails no gate, of the weightiest one.
#define SMALLEST_SHARE 0.1
#define TAIL_SHARE 0.1
// Where runs are too few to test a figure, a smaller change than this is likely to be noise.
#define SMALLEST_UNTESTED_GROWTH 0.1

static bool calls_for_reason(const struct comparison *comparison, const struct change *change)
{
    const struct figure *figure = change->figure, *split = &comparison->study->figures.items[figure->split];
    if (!(split->split_spans[BEFORE] > 0 && split->split_spans[AFTER] > 0))
        return false;
    if (comparison->outcome == OUTCOME_REGRESSED)
        return change->regression;
    bool is_cared_for = figure->headline || (figure->is_own && figure->measure == MEASURE_SUM);
    return change_stands_out(change) || (change->kind == CHANGE_UNTESTED && is_cared_for &&
                                         comparison_has_obstacle(comparison, OBSTACLE_FEW_RUNS) &&
                                         fabs(change_growth(change)) >= SMALLEST_UNTESTED_GROWTH);
}

static double moved_ns(const struct changed_part *part, const struct change *change)
{
    return copysign(1, change_size(change)) * (part->ns[AFTER] - part->ns[BEFORE]);
}

// How far the parts would move if they made the whole change. Parts are means, of which a tail is a small
// part. `span_ns` is what they added up to before.
static double expected_ns(const struct study *study, const struct change *change, double span_ns)
{
    const struct figure *figure = change->figure;
    bool is_tail = figure->measure != MEASURE_MEDIAN && figure->split != study_place(study, figure);
    double ns = strcmp(figure->unit, "ns") == 0 ? fabs(change_size(change)) : span_ns;
    return is_tail ? TAIL_SHARE * ns : ns;
}

// A part for each activity, of all runs together. The caller frees them.
static struct changed_part *add_up_split(const struct study *study, uint32_t figure)
{
    bool *is_inside = xcalloc(study->scopes.count + 1, sizeof *is_inside);
    VEC_EACH (scope, &study->scopes)
        is_inside[scope - study->scopes.items] =
            scope->figure == figure || (scope->outer != NOBODY && is_inside[scope->outer]);
    struct changed_part *parts = xcalloc(study->activities.count + 1, sizeof *parts);
    VEC_EACH (part, &study->parts)
        for (enum side side = BEFORE; is_inside[part->scope] && side < SIDES; side++)
            parts[part->activity].ns[side] += part->ns[side];
    free(is_inside);
    return parts;
}

static struct reason find_reason(const struct study *study, const struct change *change)
{
    const struct figure *figure = change->figure, *split = &study->figures.items[figure->split];
    double counts[SIDES], all_ns = 0, span_ns = 0, named_ns = 0;
    for (enum side side = BEFORE; side < SIDES; side++)
        counts[side] = figure_adds_up(figure) ? (double)study_count_recorded(study, side, figure->kind)
                                              : split->split_spans[side];
    struct reason reason = {.change = change};
    struct changed_part *sums = add_up_split(study, figure->split);
    for (size_t id = 0; id < study->activities.count; id++) {
        struct changed_part part = {
            &study->activities.items[id],
            {sums[id].ns[BEFORE] / counts[BEFORE], sums[id].ns[AFTER] / counts[AFTER]}};
        span_ns += part.ns[BEFORE];
        if (moved_ns(&part, change) <= 0)
            continue;
        all_ns += moved_ns(&part, change);
        for (struct changed_part *place = reason.parts; place < reason.parts + MAX_CAUSES; place++) {
            struct changed_part lesser = moved_ns(place, change) < moved_ns(&part, change) ? *place : part;
            *place = moved_ns(place, change) < moved_ns(&part, change) ? part : *place;
            part = lesser;
        }
    }
    free(sums);
    while (
        reason.part_count < MAX_CAUSES && reason.parts[reason.part_count].activity &&
        (!reason.part_count || moved_ns(&reason.parts[reason.part_count], change) >= SMALLEST_SHARE * all_ns))
        named_ns += moved_ns(&reason.parts[reason.part_count++], change);
    // Some part always moves a little, even where a percentile has moved and the mean has not.
    if (named_ns < SMALLEST_SHARE * expected_ns(study, change, span_ns))
        reason.part_count = 0;
    return reason;
}

static bool is_platforms(const struct figure *figure)
{
    return figure->kind == FIGURE_SECTION && !figure->is_own;
}

// One cause changes many figures: a start-up and its phases, or a section and every slice around it.
static bool is_news(const struct comparison *comparison, const struct reason *reason)
{
    const struct figure *figure = reason->change->figure;
    VEC_EACH (earlier, &comparison->reasons) {
        const struct figure *other = earlier->change->figure;
        bool is_alike = other->kind == figure->kind || is_platforms(figure);
        for (size_t i = 0; i < earlier->part_count; i++)
            if (other->split == figure->split ||
                (is_alike && earlier->parts[i].activity == reason->parts[0].activity))
                return false;
    }
    return reason->part_count;
}

struct candidate {
    const struct change *change;
    double weight; // of a section, as it is ranked; else how much more or less time a run spent
};

// A start-up comes first, and the platform's slices last. A start-up's figures, and a section's, keep their
// order.
static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    const struct figure *first = a->change->figure, *second = b->change->figure;
    int ranks[] = {first->kind == FIGURE_STARTUP ? 0 : 1 + is_platforms(first),
                   second->kind == FIGURE_STARTUP ? 0 : 1 + is_platforms(second)};
    return ranks[0] != ranks[1]                 ? COMPARE(ranks[0], ranks[1])
           : ranks[0] && a->weight != b->weight ? COMPARE(b->weight, a->weight)
                                                : COMPARE(a->change, b->change);
}

void reasons_find(struct comparison *comparison)
{
    const struct study *study = comparison->study;
    VEC(struct candidate) candidates = {0};
    double heaviest = 0;
    VEC_EACH (change, &comparison->changes) {
        const struct figure *figure = change->figure;
        if (!calls_for_reason(comparison, change))
            continue;
        double spans =
            study->figures.items[figure->split].split_spans[AFTER] / (double)study->runs[AFTER].count;
        double weight = change->weight * (figure->kind == FIGURE_SECTION ? 1 : spans);
        VEC_PUSH(&candidates, (struct candidate){change, weight});
        heaviest = fmax(heaviest, weight);
    }
    VEC_SORT(&candidates, compare_candidates);
    for (size_t i = 0; i < MIN(candidates.count, MAX_CANDIDATES) && comparison->reasons.count < MAX_REASONS;
         i++) {
        const struct candidate *candidate = &candidates.items[i];
        if (!candidate->change->regression && candidate->weight < SMALLEST_SHARE * heaviest)
            continue;
        struct reason reason = find_reason(study, candidate->change);
        if (is_news(comparison, &reason))
            VEC_PUSH(&comparison->reasons, reason);
    }
    VEC_FREE(&candidates);
}

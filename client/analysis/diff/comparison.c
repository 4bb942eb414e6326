#include "client/analysis/diff/comparison.h"

#include <math.h>

#include "client/text/layout.h"

enum {
    FEWEST_RUNS = 3,
};

// Each test makes all the others stricter, so a figure with less than this part of the time is
// not tested. Both groups count alike towards it, which keeps the choice blind to the change.
#define SMALLEST_TESTED_SHARE 0.005

static bool is_one_of_many(enum figure_kind kind)
{
    return kind == FIGURE_FUNCTION || kind == FIGURE_MESSAGE;
}

static struct estimate estimate_side(const struct study *study, const struct figure *figure, enum side side)
{
    size_t count;
    struct observation *runs = study_observations(study, figure, side, &count);
    // One run of many has only its own noise to go by, which is too little beside the others'.
    if (count == 1 && study->runs[side].count > 1)
        runs[0].variance = NAN;
    struct estimate estimate = count ? statistics_estimate(runs, count) : (struct estimate){NAN, NAN, 0};
    free(runs);
    return estimate;
}

static double spent_on(const struct figure *figure)
{
    return figure->spent[BEFORE] + figure->spent[AFTER];
}

static void measure_changes(struct comparison *comparison, bool samples_comparable)
{
    const struct study *study = comparison->study;
    double spent[FIGURE_KIND_COUNT] = {0};
    VEC_EACH (figure, &study->figures)
        spent[figure->kind] += spent_on(figure);
    spent[FIGURE_FUNCTION] = spent[FIGURE_TOTAL];

    VEC_EACH (figure, &study->figures) {
        if (figure_is_sampled(figure) && !samples_comparable)
            continue;
        struct estimate before = estimate_side(study, figure, BEFORE),
                        after = estimate_side(study, figure, AFTER);
        struct change change = {figure, {before.value, after.value}, NAN, NAN, .kind = CHANGE_UNTESTED};
        if (spent_on(figure) >= SMALLEST_TESTED_SHARE * spent[figure->kind]) {
            change.margin = statistics_margin(before, after);
            change.p_value = statistics_p_value(before, after);
            change.kind = isnan(change.p_value) ? CHANGE_UNTESTED : CHANGE_NOISE;
        }
        VEC_PUSH(&comparison->changes, change);
    }
}

static void tell_from_noise(struct comparison *comparison)
{
    double *p_values = xcalloc(comparison->changes.count, sizeof *p_values), *next = p_values;
    VEC_EACH (change, &comparison->changes)
        if (change->kind != CHANGE_UNTESTED)
            p_values[comparison->tested++] = change->p_value;
    statistics_adjust(p_values, comparison->tested);
    VEC_EACH (change, &comparison->changes) {
        if (change->kind == CHANGE_UNTESTED)
            continue;
        change->p_value = *next++;
        if (change->p_value < FALSE_ALARM_RATE)
            change->kind = change_size(change) > 0 ? CHANGE_SLOWER : CHANGE_FASTER;
        change->steadied &= change->kind != CHANGE_NOISE;
    }
    free(p_values);
}

static bool is_only_in(const struct change *change, enum side side)
{
    return change->figure->kind == FIGURE_FUNCTION && !change->figure->runs[!side].count;
}

// What no sample shows is small and unsteady in most runs, so its limit is a part of the total.
static bool has_passed_limit(const struct comparison *comparison, const struct change *change)
{
    double growth = change->figure->is_unsampled
                        ? change_size(change) / comparison_total(comparison)->value[BEFORE]
                        : change_growth(change);
    return change->kind == CHANGE_SLOWER && growth > comparison->gate.limit;
}

// A function that was only renamed is new, and another is gone. So new ones count only if together they cost
// more than those that are gone.
static void mark_regressions(struct comparison *comparison)
{
    double only_in[SIDES] = {0};
    VEC_EACH (change, &comparison->changes)
        for (enum side side = BEFORE; side < SIDES; side++)
            only_in[side] +=
                is_only_in(change, side) && change->kind != CHANGE_UNTESTED ? change->value[side] : 0;
    bool replaced = only_in[AFTER] <= (1 + comparison->gate.limit) * only_in[BEFORE];
    VEC_EACH (change, &comparison->changes)
        change->regression = has_passed_limit(comparison, change) && !(replaced && is_only_in(change, AFTER));
}

// A message that is new has no earlier time to be tested against. Those that every run now has count if,
// beyond those that are gone, they add more than the limit to the time of all messages.
static void mark_new_messages(struct comparison *comparison)
{
    const conditions_list *runs = comparison->study->runs;
    double earlier = 0, added = 0;
    VEC(struct change *) newcomers = {0};
    VEC_EACH (change, &comparison->changes) {
        const struct figure *figure = change->figure;
        if (figure->kind != FIGURE_MESSAGE)
            continue;
        double before = figure->spent[BEFORE] / (double)runs[BEFORE].count;
        earlier += before;
        if (!figure->runs[AFTER].count) {
            added -= before;
        } else if (!figure->runs[BEFORE].count && figure->runs[AFTER].count == runs[AFTER].count) {
            added += figure->spent[AFTER] / (double)runs[AFTER].count;
            VEC_PUSH(&newcomers, change);
        }
    }
    VEC_EACH (change, &newcomers) {
        (*change)->regression = earlier > 0 && added > comparison->gate.limit * earlier;
        (*change)->kind = (*change)->regression ? CHANGE_SLOWER : CHANGE_UNTESTED;
    }
    VEC_FREE(&newcomers);
}

static int urgency(const struct change *change)
{
    static const int of_kind[] = {
        [CHANGE_SLOWER] = 2, [CHANGE_FASTER] = 2, [CHANGE_NOISE] = 1, [CHANGE_UNTESTED] = 0};
    return change->regression ? 3 : of_kind[change->kind];
}

static double magnitude(const struct change *change)
{
    return isnan(change_size(change)) ? fmax(change->value[BEFORE], change->value[AFTER])
                                      : fabs(change_size(change));
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    int order = COMPARE(a->figure->kind, b->figure->kind);
    if (!order && is_one_of_many(a->figure->kind))
        order =
            urgency(a) != urgency(b) ? COMPARE(urgency(b), urgency(a)) : COMPARE(magnitude(b), magnitude(a));
    return order ? order : COMPARE(a->figure, b->figure);
}

static void count_runs(struct comparison *comparison)
{
    size_t before = comparison->study->runs[BEFORE].count, after = comparison->study->runs[AFTER].count;
    if (MIN(before, after) < FEWEST_RUNS)
        VEC_PUSH(&comparison->obstacles,
                 (struct obstacle){
                     .kind = OBSTACLE_FEW_RUNS,
                     .sentence = xasprintf("%zu run%s against %zu cannot show how much runs vary by "
                                           "themselves; each side needs %d or more, as from 'perfctl record "
                                           "--repeat 8'",
                                           before, plural(before), after, FEWEST_RUNS)});
    else if (!comparison->tested)
        VEC_PUSH(
            &comparison->obstacles,
            (struct obstacle){
                .kind = OBSTACLE_NO_FIGURES,
                .sentence = xstrdup("the groups have no samples, messages, frames or start-up in common")});
}

static bool is_obstructed(const struct comparison *comparison)
{
    VEC_EACH (obstacle, &comparison->obstacles)
        if (!gate_waives(comparison->gate, obstacle->kind))
            return true;
    return false;
}

// Runs with much in no sample cannot be compared by function, and so cannot pass. Their totals are right.
static bool mark_total_despite_obstacles(struct comparison *comparison)
{
    VEC_EACH (obstacle, &comparison->obstacles)
        if (!gate_waives(comparison->gate, obstacle->kind) && !obstacle->spares_total)
            return false;
    struct change *total = comparison_total(comparison);
    return total && (total->regression = has_passed_limit(comparison, total));
}

static enum outcome judge(struct comparison *comparison)
{
    if (isnan(comparison->gate.limit))
        return OUTCOME_NO_GATE;
    if (is_obstructed(comparison))
        return mark_total_despite_obstacles(comparison) ? OUTCOME_REGRESSED : OUTCOME_NOT_JUDGED;
    mark_regressions(comparison);
    mark_new_messages(comparison);
    VEC_EACH (change, &comparison->changes)
        if (change->regression)
            return OUTCOME_REGRESSED;
    evidence_check(comparison);
    return is_obstructed(comparison) ? OUTCOME_NOT_JUDGED : OUTCOME_PASSED;
}

struct change *comparison_total(const struct comparison *comparison)
{
    VEC_EACH (change, &comparison->changes)
        if (change->figure->kind == FIGURE_TOTAL)
            return change;
    return NULL;
}

// Totals overlap, so they have no "rest".
static bool can_steady(const struct comparison *comparison)
{
    const struct study *study = comparison->study;
    return comparison_total(comparison) && !study->with_callees &&
           MIN(study->runs[BEFORE].count, study->runs[AFTER].count) >= FEWEST_RUNS;
}

static bool has_spans(const struct study *study)
{
    VEC_EACH (figure, &study->figures)
        if (!figure_is_sampled(figure) && figure->runs[BEFORE].count && figure->runs[AFTER].count)
            return true;
    return false;
}

struct comparison comparison_make(const struct study *study, struct gate gate)
{
    struct comparison comparison = {.study = study, .gate = gate, .notes = doubts_list(study)};
    conditions_compare(&study->runs[BEFORE], &study->runs[AFTER], has_spans(study), &comparison.obstacles);
    bool same_event = true;
    VEC_EACH (obstacle, &comparison.obstacles)
        same_event &= obstacle->kind != OBSTACLE_EVENT;
    measure_changes(&comparison, same_event);
    if (can_steady(&comparison))
        steadying_apply(&comparison);
    tell_from_noise(&comparison);
    if (same_event)
        count_runs(&comparison);
    comparison.outcome = judge(&comparison);
    VEC_SORT(&comparison.changes, compare_changes);
    return comparison;
}

void comparison_free(struct comparison *comparison)
{
    VEC_EACH (obstacle, &comparison->obstacles)
        free(obstacle->sentence);
    VEC_FREE(&comparison->obstacles);
    string_list_free(&comparison->notes);
    VEC_FREE(&comparison->changes);
}

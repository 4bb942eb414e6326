#include "client/analysis/diff/comparison.h"

#include <math.h>

#include "client/text/layout.h"
#include "common/base/clock.h"

enum {
    FEWEST_RUNS = 3,
};

// Each test makes all the others stricter, so a figure with less than this part of the time is
// not tested. Both groups count alike towards it, which keeps the choice blind to the change.
#define SMALLEST_TESTED_SHARE 0.005
// The platform's slices are many, and lie inside each other. A team traces its own because it cares.
#define SMALLEST_PLATFORM_SHARE 0.02
#define SMALLEST_TESTED_SECTION_NS (200 * NS_PER_US) // in a run

static bool is_one_of_many(enum figure_kind kind)
{
    return kind == FIGURE_FUNCTION || kind == FIGURE_MESSAGE || kind == FIGURE_SECTION ||
           kind == FIGURE_BINDER;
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

// Of a section or a call, all four figures rank by its sum. A slower section makes each one around it slower
// by as much, so the one that grew by the greater share comes first.
static double weight_of(const struct study *study, const struct change *change)
{
    const struct figure *figure = change->figure;
    if (figure->measure == MEASURE_ITSELF)
        return isnan(change_size(change)) ? fmax(change->value[BEFORE], change->value[AFTER])
                                          : fabs(change_size(change));
    double before = figure->spent[BEFORE] / (double)study->runs[BEFORE].count,
           after = figure->spent[AFTER] / (double)study->runs[AFTER].count;
    return pow(after - before, 2) / fmax(1, fmax(before, after));
}

static bool is_worth_testing(const struct study *study, const struct figure *figure, double all_spent)
{
    double runs = (double)(study->runs[BEFORE].count + study->runs[AFTER].count);
    if (figure->is_own)
        return spent_on(figure) >= runs * SMALLEST_TESTED_SECTION_NS;
    double share = figure->kind == FIGURE_SECTION ? SMALLEST_PLATFORM_SHARE : SMALLEST_TESTED_SHARE;
    return !figure->is_systems && !figure->is_bystanders && spent_on(figure) >= share * all_spent;
}

static double base_of(const struct study *study, const struct change *change)
{
    const struct figure *figure = change->figure, *whole = &study->figures.items[figure->whole];
    return figure->scale > 0 ? figure->scale
           : whole == figure ? change->value[BEFORE]
                             : estimate_side(study, whole, BEFORE).value;
}

static void measure_changes(struct comparison *comparison, bool samples_comparable)
{
    const struct study *study = comparison->study;
    double spent[FIGURE_KIND_COUNT] = {0};
    VEC_EACH (figure, &study->figures)
        if (figure->measure <= MEASURE_SUM && figure->whole == study_place(study, figure))
            spent[figure->kind] += spent_on(figure);
    spent[FIGURE_FUNCTION] = spent[FIGURE_TOTAL];

    VEC_EACH (figure, &study->figures) {
        if ((figure_is_sampled(figure) && !samples_comparable) ||
            !(figure->runs[BEFORE].count + figure->runs[AFTER].count))
            continue;
        struct estimate before = estimate_side(study, figure, BEFORE),
                        after = estimate_side(study, figure, AFTER);
        struct change change = {figure, {before.value, after.value}, NAN, NAN, .kind = CHANGE_UNTESTED};
        change.base = base_of(study, &change);
        change.weight = weight_of(study, &change);
        if (is_worth_testing(study, figure, spent[figure->kind])) {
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
        change->p_value = fmin(1, *next++ * (double)(comparison->gate.others + 1));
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

// In a run of a fixed length, what has become faster happens more often. And all calls together, or the
// platform's slices of one name, are a mixture, whose percentiles rise when its quick members are spared.
static bool needs_its_sum(const struct study *study, const struct figure *figure)
{
    bool is_mixture = figure->kind == FIGURE_SECTION ? !figure->is_own
                                                     : study->figures.items[figure->sum].whole == figure->sum;
    return figure->measure == MEASURE_COUNT || (figure->measure > MEASURE_SUM && is_mixture);
}

// A sum's change is the first of the same measures.
static bool has_passed_limit(const struct comparison *comparison, const struct change *change)
{
    const struct figure *figure = change->figure;
    double growth = change->steadied && !figure->is_unsampled ? change_growth(change)
                                                              : change_size(change) / change->base;
    const struct change *sum =
        needs_its_sum(comparison->study, figure) ? change - (figure->measure - MEASURE_SUM) : NULL;
    return change->kind == CHANGE_SLOWER && growth > comparison->gate.limit &&
           (!sum || change_growth(sum) > comparison->gate.limit);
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
    // One that happens once in a run is untested beside a single other run, however much it grew.
    return change->regression ? 3 : MAX(of_kind[change->kind], change->figure->measure != MEASURE_ITSELF);
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    if (a->figure->kind != b->figure->kind)
        return COMPARE(a->figure->kind, b->figure->kind);
    if (!is_one_of_many(a->figure->kind))
        return COMPARE(a->figure, b->figure);
    bool by_owner = change_stands_out(a) && a->figure->is_own != b->figure->is_own;
    return urgency(a) != urgency(b) ? COMPARE(urgency(b), urgency(a))
           : by_owner               ? COMPARE(b->figure->is_own, a->figure->is_own)
           : a->weight != b->weight ? COMPARE(b->weight, a->weight)
                                    : COMPARE(a->figure, b->figure);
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
        VEC_PUSH(&comparison->obstacles,
                 (struct obstacle){.kind = OBSTACLE_NO_FIGURES,
                                   .sentence = xstrdup("the groups have nothing in common to compare")});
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

bool comparison_has_obstacle(const struct comparison *comparison, enum obstacle_kind kind)
{
    VEC_EACH (obstacle, &comparison->obstacles)
        if (obstacle->kind == kind)
            return true;
    return false;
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
        if (!figure_is_sampled(figure) && figure->kind != FIGURE_MEMORY && figure->kind != FIGURE_BINDER &&
            (figure->kind != FIGURE_SECTION || figure->is_own) && figure->runs[BEFORE].count &&
            figure->runs[AFTER].count)
            return true;
    return false;
}

struct comparison comparison_make(const struct study *study, struct gate gate)
{
    struct comparison comparison = {.study = study, .gate = gate, .notes = doubts_list(study)};
    conditions_compare(&study->runs[BEFORE], &study->runs[AFTER], has_spans(study), &comparison.obstacles);
    bool same_event = !comparison_has_obstacle(&comparison, OBSTACLE_EVENT);
    measure_changes(&comparison, same_event);
    if (can_steady(&comparison))
        steadying_apply(&comparison);
    tell_from_noise(&comparison);
    if (same_event)
        count_runs(&comparison);
    comparison.outcome = judge(&comparison);
    VEC_SORT(&comparison.changes, compare_changes);
    reasons_find(&comparison);
    return comparison;
}

void comparison_free(struct comparison *comparison)
{
    VEC_EACH (obstacle, &comparison->obstacles)
        free(obstacle->sentence);
    VEC_FREE(&comparison->obstacles);
    string_list_free(&comparison->notes);
    VEC_FREE(&comparison->changes);
    VEC_FREE(&comparison->reasons);
}

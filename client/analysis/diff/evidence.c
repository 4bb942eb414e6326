// Reasons that a gate which found no regression still cannot pass: what was not measured, was not decided, or
// was too noisy could be hiding one.
#include "client/analysis/diff/comparison.h"

#include <math.h>

#include "client/model/event_terms.h"

enum {
    // The noise must rule out this many times the limit.
    SUSPICIOUS_LIMITS = 2,
    SUSPICIOUS_FACTOR = 2,
};

// An app that no longer finishes starting, or no longer draws, has not passed.
static void check_missing(struct comparison *comparison)
{
    const conditions_list *runs = comparison->study->runs;
    VEC_EACH (change, &comparison->changes) {
        const struct figure *figure = change->figure;
        size_t before = figure->runs[BEFORE].count, after = figure->runs[AFTER].count;
        if (!figure->headline || 2 * before <= runs[BEFORE].count || 2 * after > runs[AFTER].count)
            continue;
        VEC_PUSH(&comparison->obstacles,
                 (struct obstacle){.kind = OBSTACLE_MISSING,
                                   .sentence = xasprintf(
                                       "'%s%s' was measured in %zu of %zu runs before, but in %zu of %zu "
                                       "after: it did not happen or did not finish, or its source was not "
                                       "recorded",
                                       figure->kind == FIGURE_FRAMES ? "frame time " : "", figure->name,
                                       before, runs[BEFORE].count, after, runs[AFTER].count)});
        return;
    }
}

// Only whole sections are measured, so one that hangs would seem to be gone.
static void check_unfinished(struct comparison *comparison)
{
    const conditions_list *runs = comparison->study->runs;
    VEC_EACH (change, &comparison->changes) {
        const struct figure *figure = change->figure;
        double more = (double)figure->unfinished_runs[AFTER] / (double)runs[AFTER].count -
                      (double)figure->unfinished_runs[BEFORE] / (double)runs[BEFORE].count;
        if (!figure->is_own || 2 * figure->runs[BEFORE].count <= runs[BEFORE].count || 2 * more < 1)
            continue;
        VEC_PUSH(&comparison->obstacles,
                 (struct obstacle){
                     .kind = OBSTACLE_MISSING,
                     .sentence = xasprintf("the section '%s' began and did not end in %zu of %zu "
                                           "runs after, though it did before",
                                           figure->name, figure->unfinished_runs[AFTER], runs[AFTER].count)});
        return;
    }
}

// An app has hundreds of sections, of which some always seem slower. But with so many tests and few runs,
// not even a manifold growth stands out. So one counts if every run after took far longer than any before.
static bool has_leapt(const struct study *study, const struct figure *figure)
{
    if (!figure->is_own || figure->measure != MEASURE_SUM ||
        figure->runs[BEFORE].count + figure->runs[AFTER].count <
            study->runs[BEFORE].count + study->runs[AFTER].count)
        return false;
    double most_before = 0, least_after = INFINITY;
    VEC_EACH (run, &figure->runs[BEFORE])
        most_before = fmax(most_before, run->observation.value);
    VEC_EACH (run, &figure->runs[AFTER])
        least_after = fmin(least_after, run->observation.value);
    return least_after > SUSPICIOUS_FACTOR * most_before;
}

// A gate must not pass only because the runs are too noisy to prove what they suggest.
static void check_noise(struct comparison *comparison)
{
    double limit = comparison->gate.limit;
    VEC_EACH (change, &comparison->changes) {
        double base = change->value[BEFORE];
        if (!(change->figure->headline || has_leapt(comparison->study, change->figure)) ||
            change->kind != CHANGE_NOISE || change_growth(change) <= limit ||
            change_size(change) + change->margin <= SUSPICIOUS_LIMITS * limit * base)
            continue;
        VEC_PUSH(&comparison->obstacles,
                 (struct obstacle){
                     .kind = OBSTACLE_NOISE,
                     .sentence = xasprintf("'%s' seems %.1f%% slower, give or take %.1f%%, which is too "
                                           "noisy to tell; record more runs, or on a quieter device",
                                           change->figure->name, 100 * change_size(change) / base,
                                           100 * change->margin / base)});
        return;
    }
}

static struct estimate estimate_undecided(const conditions_list *runs)
{
    struct observation *weights = xcalloc(runs->count, sizeof *weights);
    for (size_t run = 0; run < runs->count; run++)
        weights[run] = (struct observation){runs->items[run].undecided, NAN, 1};
    struct estimate estimate = statistics_estimate(weights, runs->count);
    free(weights);
    return estimate;
}

// Each run may have little enough of it to be trusted, and yet the later ones more than the limit allows.
// Work that is decided in only some runs makes both figures noisy, and so neither need stand out.
static void check_undecided(struct comparison *comparison)
{
    const struct change *total = comparison_total(comparison);
    const conditions_list *runs = comparison->study->runs;
    struct estimate before = estimate_undecided(&runs[BEFORE]), after = estimate_undecided(&runs[AFTER]);
    double growth = after.value - before.value;
    if (!total)
        return;
    double room = comparison->gate.limit * total->value[BEFORE] - change_size(total);
    // A total that is over the limit by itself is for check_noise, unless this clearly adds to it.
    if (growth <= (room >= 0 ? room : statistics_margin(before, after)))
        return;
    const struct profile_event event = {.unit = runs[AFTER].items[0].unit};
    VEC_PUSH(&comparison->obstacles,
             (struct obstacle){
                 .kind = OBSTACLE_MISSING,
                 .sentence = xasprintf("the average run after has %s more that could not be compared, which "
                                       "would take the total over the limit: it is in cut stacks, in lost "
                                       "samples or in no sample",
                                       format_weight(&event, llround(fmin(growth, 0x1p62))).text)});
}

void evidence_check(struct comparison *comparison)
{
    check_missing(comparison);
    check_unfinished(comparison);
    check_undecided(comparison);
    check_noise(comparison);
}

// A machine's speed varies from run to run, and moves all of a run's functions together. That is most of the
// noise, and it cancels when a function is measured against the rest of its own run.
#include "client/analysis/diff/comparison.h"

#include <math.h>

// A smaller part of the time than this says too little of the machine's speed.
#define SMALLEST_REFERENCE 0.2

// A function, and how it last measured against the reference.
struct candidate {
    struct change *change;
    struct observation *runs[SIDES];
    bool in_reference;
    double ratio;            // after to before
    double p_value;          // 1 if the reference cannot serve
    double reference_change; // in absolute time; 0 if within the noise
};

// The reference is the time of all functions that have not been seen to change.
struct reference {
    size_t counts[SIDES];
    struct observation *runs[SIDES];
    double whole; // the mean time of a run
};

// Estimates one side, of the function over the rest of the reference, and of that rest itself.
static bool estimate_against(const struct reference *reference, const struct candidate *candidate,
                             enum side side, struct estimate *share, struct estimate *rest)
{
    size_t count = reference->counts[side];
    struct observation *shares = xcalloc(count, sizeof *shares), *rests = xcalloc(count, sizeof *rests);
    bool usable = true;
    for (size_t run = 0; run < count; run++) {
        struct observation own = candidate->runs[side][run];
        rests[run] = reference->runs[side][run];
        rests[run].value -= candidate->in_reference ? own.value : 0;
        usable &= rests[run].value > 0;
        shares[run] =
            (struct observation){own.value / rests[run].value, NAN, own.resolution / rests[run].value};
    }
    if (usable) {
        *share = statistics_estimate(shares, count);
        *rest = statistics_estimate(rests, count);
    }
    free(shares);
    free(rests);
    return usable && rest->value >= SMALLEST_REFERENCE * reference->whole && share->value > 0;
}

static void measure(const struct reference *reference, struct candidate *candidate)
{
    struct estimate shares[SIDES], rests[SIDES];
    candidate->p_value = 1;
    if (!estimate_against(reference, candidate, BEFORE, &shares[BEFORE], &rests[BEFORE]) ||
        !estimate_against(reference, candidate, AFTER, &shares[AFTER], &rests[AFTER]))
        return;
    candidate->ratio = shares[AFTER].value / shares[BEFORE].value;
    candidate->p_value = statistics_p_value(shares[BEFORE], shares[AFTER]);
    bool moved = statistics_p_value(rests[BEFORE], rests[AFTER]) < FALSE_ALARM_RATE;
    candidate->reference_change = moved ? rests[AFTER].value - rests[BEFORE].value : 0;
}

static void leave_reference(struct reference *reference, struct candidate *candidate)
{
    candidate->in_reference = false;
    for (enum side side = BEFORE; side < SIDES; side++)
        for (size_t run = 0; run < reference->counts[side]; run++)
            reference->runs[side][run].value -= candidate->runs[side][run].value;
}

typedef VEC(struct candidate) candidate_list;

// One function that changed makes all others seem to have changed the other way, so the clearest leaves the
// reference, and they are measured again.
static void measure_all(struct reference *reference, candidate_list *candidates)
{
    for (;;) {
        struct candidate *clearest = NULL;
        VEC_EACH (candidate, candidates) {
            measure(reference, candidate);
            if (candidate->in_reference && (!clearest || candidate->p_value < clearest->p_value))
                clearest = candidate;
        }
        if (!clearest || clearest->p_value >= FALSE_ALARM_RATE / (double)candidates->count)
            return;
        leave_reference(reference, clearest);
    }
}

static void conclude(const struct candidate *candidate)
{
    struct change *change = candidate->change;
    double direction = candidate->ratio - 1;
    // Where the rest moved the other way, that alone would explain the ratio.
    change->steadied = candidate->p_value < change->p_value && direction * change_size(change) > 0 &&
                       direction * candidate->reference_change >= 0;
    change->steadied_ratio = candidate->ratio;
    // It had two chances.
    change->p_value = fmin(1, 2 * (change->steadied ? candidate->p_value : change->p_value));
}

void steadying_apply(struct comparison *comparison)
{
    const struct study *study = comparison->study;
    const struct change *total = comparison_total(comparison);
    struct reference reference = {.whole = fmin(total->value[BEFORE], total->value[AFTER])};
    for (enum side side = BEFORE; side < SIDES; side++)
        reference.runs[side] = study_observations(study, total->figure, side, &reference.counts[side]);

    candidate_list candidates = {0};
    VEC_EACH (change, &comparison->changes) {
        if (change->figure->kind != FIGURE_FUNCTION || change->kind == CHANGE_UNTESTED)
            continue;
        struct candidate candidate = {.change = change, .in_reference = true};
        size_t count;
        for (enum side side = BEFORE; side < SIDES; side++)
            candidate.runs[side] = study_observations(study, change->figure, side, &count);
        if (change->value[BEFORE] == 0 || change->value[AFTER] == 0)
            leave_reference(&reference, &candidate);
        VEC_PUSH(&candidates, candidate);
    }
    measure_all(&reference, &candidates);

    VEC_EACH (candidate, &candidates) {
        conclude(candidate);
        free(candidate->runs[BEFORE]);
        free(candidate->runs[AFTER]);
    }
    VEC_FREE(&candidates);
    free(reference.runs[BEFORE]);
    free(reference.runs[AFTER]);
}

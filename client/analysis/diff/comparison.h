// What changed between a study's two groups, and what the gate makes of it. docs/diff.md has the method.
#pragma once

#include "client/analysis/diff/study.h"

enum change_kind {
    CHANGE_NOISE,
    CHANGE_SLOWER,
    CHANGE_FASTER,
    CHANGE_UNTESTED, // too small a part of the time, or its noise is unknown
};

struct change {
    const struct figure *figure;
    double value[SIDES]; // in one run; NAN for a side that never measured it
    double margin;       // of the difference, with 95% confidence; NAN if untested
    double p_value;      // corrected for all that was tested; NAN if untested
    enum change_kind kind;
    // It stands out more clearly against the rest of the same runs, and `steadied_ratio` is its size there.
    bool steadied;
    double steadied_ratio;
    bool regression; // it fails the gate
    double base;     // that the gate's limit is a share of
    double weight;   // by which it is ranked
};

enum {
    MAX_CAUSES = 3
};

// What a change is made of: the parts of its split that moved most, and the same way.
struct reason {
    const struct change *change;
    struct changed_part {
        const struct activity_name *activity;
        double ns[SIDES]; // in a run, or in one of what the figure measures, on average
    } parts[MAX_CAUSES];
    size_t part_count;
};

struct gate {
    double limit;    // as a fraction; NAN for no gate
    unsigned waived; // a bit for each obstacle_kind
    size_t others;   // comparisons that are judged with this one, and share its chance of a false alarm
};

enum outcome {
    OUTCOME_NO_GATE,
    OUTCOME_PASSED,
    OUTCOME_REGRESSED,
    OUTCOME_NOT_JUDGED,
};

struct comparison {
    const struct study *study;
    struct gate gate;
    // By kind of figure. Of functions, messages, sections and calls, regressions come first, then what else
    // changed, and the largest first among those.
    VEC(struct change) changes;
    VEC(struct reason) reasons; // the weightiest first
    size_t tested;
    obstacle_list obstacles; // also those that are waived
    string_list notes;
    enum outcome outcome;
};

struct comparison comparison_make(const struct study *study, struct gate gate);

// NULL if the groups have no samples that can be compared.
struct change *comparison_total(const struct comparison *comparison);

static inline double change_size(const struct change *change)
{
    return change->value[AFTER] - change->value[BEFORE];
}

// As a fraction of what it was.
static inline double change_growth(const struct change *change)
{
    return change->steadied ? change->steadied_ratio - 1 : change_size(change) / change->value[BEFORE];
}

bool comparison_has_obstacle(const struct comparison *comparison, enum obstacle_kind kind);

static inline bool change_stands_out(const struct change *change)
{
    return change->kind == CHANGE_SLOWER || change->kind == CHANGE_FASTER;
}

static inline bool gate_waives(struct gate gate, enum obstacle_kind kind)
{
    return gate.waived >> kind & 1;
}

void comparison_free(struct comparison *comparison);

// ---- Steps of comparison_make ----

// What the runs' verdicts say, after the study's own notes. The caller frees the list.
string_list doubts_list(const struct study *study);

// Tests each function against the rest of its own runs too, and keeps the result where it is the clearer one
// and absolute time does not contradict it. Call it before the p-values are corrected. The comparison must
// have a total.
void steadying_apply(struct comparison *comparison);

// Adds the obstacles that could hide a regression. The changes must have been tested.
void evidence_check(struct comparison *comparison);

// Finds the reasons. The changes must be in their last order.
void reasons_find(struct comparison *comparison);

// Why stacks are not whole, in words for the verdict: the cause, and a remedy where one can help.
#pragma once

#include "client/analysis/tally.h"

struct counted_cause {
    uint64_t count;
    char *text;
};

// It owns the texts.
typedef VEC(struct counted_cause) cause_list;

// Each text follows "N stacks were cut".
cause_list endings_of_cut_stacks(const struct profile *profile, const struct tally *tally);

// For a stack that is not cut, to follow "N% of the stacks". NULL unless it is inferred, or has no callers by
// choice.
const char *ending_doubt(const struct profile *profile, uint32_t event, enum stack_ending ending);

// How a kind of ending is called in JSON.
const char *ending_name(enum stack_ending ending);

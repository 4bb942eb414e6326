// Why stacks are not whole, in words for the verdict: the cause, and a remedy where one can help.
#pragma once

#include "client/analysis/tally.h"

struct counted_cause {
    uint64_t count;
    const char *text;
};

// It owns the texts.
typedef VEC(struct counted_cause) cause_list;

// Each text follows "N stacks were cut".
cause_list endings_of_cut_stacks(const struct profile *profile, const struct tally *tally);

// Those that are inferred, or have no callers by choice. Each text follows "N% of the stacks".
cause_list endings_of_uncut_stacks(const struct profile *profile, const struct tally *tally);

void cause_list_free(cause_list *causes);

// How a kind of ending is called in JSON.
const char *ending_name(enum stack_ending ending);

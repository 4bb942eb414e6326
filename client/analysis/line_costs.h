// One function's samples, by the source lines that they were taken at.
#pragma once

#include "client/analysis/tally.h"

// `self` is the samples taken in the line's own code. `total` adds those in what it calls, inlined or not.
struct line_cost {
    uint32_t function;
    const char *source; // empty, with line 0, where the line is not known
    uint32_t line;
    struct cost self, total;
};

typedef VEC(struct line_cost) line_cost_list;

// For every function that `name` matches. In the order of function, source and line.
line_cost_list line_costs_tally(const struct profile *profile, uint32_t event, const char *name);

// Why some code has no names, and what would give it them.
#pragma once

#include <stdio.h>

#include "client/analysis/tally.h"

struct unnamed_cause {
    const char *code; // fixed, for programs
    const char *why;  // these two are phrases, and last as long as the profile
    const char *remedy;
};

struct unnamed_cause unnamed_cause_of(const struct profile *profile, uint32_t id);

// Prints an empty line and the files whose unnamed code matters, if there are any. A `limit` of 0 prints all.
void unnamed_print(FILE *out, const struct profile *profile, const struct tally *tally, size_t limit);

// Slices, written when libcutils would write them. For one thread of a process.
#pragma once

#include <stdbool.h>

enum atrace_tag {
    ATRACE_VIEW = 1 << 3,
    ATRACE_APP = 1 << 12,
};

// Returns whether the tag is on, which is what atrace_end takes.
bool atrace_begin(enum atrace_tag tag, const char *name);
void atrace_end(bool began);

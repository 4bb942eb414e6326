// Finds the few values that stand out among many that repeat.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    // A value that comes no more often than this is rare.
    RARE_COUNT = 3,
    // Rare values stand out only while they are at most one in so many.
    OUTLIER_RATIO = 64,
};

// Returns a flag for each value. The caller frees the result.
bool *outliers_find(const uint64_t *values, size_t count);

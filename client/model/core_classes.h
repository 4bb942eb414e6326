// A phone's cores are of two or three kinds, and a frequency means something else on each.
#pragma once

#include "client/model/timeline.h"

enum core_class {
    CORE_UNCLASSED, // all are alike, or nothing tells them apart
    CORE_LITTLE,
    CORE_MIDDLE,
    CORE_BIG,
    CORE_CLASS_COUNT,
};

// An enum core_class for each of the timeline's CPUs. The caller frees it.
uint8_t *core_classes_find(const struct timeline *timeline);

// "little", "middle" or "big"; NULL for an unclassed core.
const char *core_class_name(enum core_class class);

// What to do next time for what a recording lacks, in the terms of the tool that made it.
#pragma once

#include "client/model/profile.h"

// What would give the source: "the binder source", "atrace's category freq". NULL if nothing would.
const char *advice_means(const struct profile *profile, enum source source);

// "simpleperf's recordings".
const char *advice_kind_of_recording(const struct profile *profile);

// To follow "has no ...; ": how to record the source, or why that cannot be done. The caller frees it.
char *advice_remedy(const struct profile *profile, enum source source);

// Fails with "NAME has no `what`", and that.
bool advice_fail(const struct profile *profile, const char *what, enum source source, struct error *error);

enum remedy {
    REMEDY_NONE,
    REMEDY_RING_FULL,
    REMEDY_QUEUE_FULL,
    REMEDY_SLOW_WRITER,
    REMEDY_TASK_RECORDS,
    REMEDY_SAMPLE_LESS,
    REMEDY_SAMPLE_MORE,
    REMEDY_FEW_SAMPLES,
    REMEDY_FEW_ALLOCATIONS,
    REMEDY_COUNT,
};

// What to change when samples were lost or are few: "lower -F or raise -c". Empty if the tool has no way.
const char *advice_on_sampling(const struct profile *profile, enum remedy remedy);

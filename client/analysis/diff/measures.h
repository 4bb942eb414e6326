// Takes one run's figures into a study.
#pragma once

#include "client/analysis/diff/study.h"

// The event's total, each function's part of it, and the call paths.
void measure_samples(struct study *study, enum side side, const struct profile *profile, uint32_t event);

// Looper messages, frames and the start-up.
void measure_spans(struct study *study, enum side side, const struct profile *profile);

// Adds what no sample shows to the totals, and as a function, if every run has the kernel's count.
void measure_unsampled(struct study *study);

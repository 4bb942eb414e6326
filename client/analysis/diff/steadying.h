// A machine's speed varies from run to run, and moves all of a run's functions together. That is most of the
// noise, and it cancels when a function is measured against the rest of its own run.
#pragma once

#include "client/analysis/diff/comparison.h"

// Tests functions that way too, and keeps the result where it is the clearer one and absolute time does not
// contradict it. Call it before the p-values are corrected. The comparison must have a total.
void steadying_apply(struct comparison *comparison);

// Reasons that a gate which found no regression still cannot pass: what was not measured, was not decided, or
// was too noisy could be hiding one.
#pragma once

#include "client/analysis/diff/comparison.h"

// Adds the obstacles. The changes must have been tested.
void evidence_check(struct comparison *comparison);

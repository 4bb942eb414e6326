// Why a recording has none of what was asked for: it was not recorded, the filter left it out, or it did not
// happen.
#pragma once

#include "client/analysis/explain/explain.h"

// To follow "has no ...; ". `slice` is the name, for SPAN_SLICE. The caller frees the result.
char *absence_cause(const struct profile *profile, enum span_kind kind, const char *slice);

// Which stretches of a recording to explain. No time is counted twice: a message leaves out its frames, and a
// binder call is a span only where no frame, message or slice holds it.
#pragma once

#include "client/analysis/explain/explain.h"

// Fills in the explanation's counts, and its spans but for their splits.
void spans_find(struct explanation *explanation, const struct explain_options *options);

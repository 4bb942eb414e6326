// What surrounds the findings: what was looked at, and what the recording could not tell.
#pragma once

#include "client/analysis/explain/explain.h"

// Fills in the explanation's headlines and notes.
void remarks_write(struct explanation *explanation, const struct explain_options *options);

// What to say when there is no finding. It claims no more than the recorded sources can show.
const char *remarks_all_clear(const struct explanation *explanation);

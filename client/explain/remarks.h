// What surrounds the findings: what was looked at, and what the recording could not tell.
#pragma once

#include "client/explain/explain.h"

// Fills in the explanation's headlines and notes.
void remarks_write(struct explanation *explanation, const struct explain_options *options);

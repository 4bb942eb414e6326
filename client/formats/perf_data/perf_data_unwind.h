// Unwinds the raw stacks of a perf.data.
#pragma once

#include "client/formats/perf_data/perf_data_code.h"

// Adds the user frames to the replay's present item, a sample with registers, and sets its end.
void perf_data_unwind(struct replay *replay, struct code_names *names);

// For a stack that simpleperf unwound as far as a function without a name: it is whole if that function's
// file is at hand, and says that stacks begin there.
void perf_data_check_root(struct replay *replay, struct code_names *names);

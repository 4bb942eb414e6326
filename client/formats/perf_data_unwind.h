// Unwinds the raw stacks of a perf.data.
#pragma once

#include "client/formats/perf_data_code.h"

// Adds the user frames to the replay's present item, a sample with registers, and sets its end.
void perf_data_unwind(struct replay *replay, struct code_names *names);

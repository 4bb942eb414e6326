// Turns a recording's trace events into its timeline.
#pragma once

#include "client/profile/assembly/trace_log.h"
#include "client/profile/filter.h"
#include "client/profile/profile.h"

// The profile must have all its samples. Frees the log's contents.
void timeline_assemble(struct profile *profile, struct trace_log *log, const struct filter *filter);

// Turns a recording's trace events into its timeline.
#pragma once

#include "client/model/profile.h"
#include "client/model/trace_log.h"

// The profile must have all its samples, whose threads are places in `sampled` until this makes them tasks.
// Frees the log's contents, or moves them to the profile's own log if it has one.
void timeline_assemble(struct profile *profile, struct trace_log *log, const task_list *sampled);

// Two of its last steps. The first names the calls from slices; the second splits, names and sorts the turns.
void methods_name_calls(struct profile *profile);
void turn_names_assign(struct profile *profile);

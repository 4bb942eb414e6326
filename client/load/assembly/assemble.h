// Turns a recording's trace events into its timeline.
#pragma once

#include "client/load/assembly/trace_log.h"
#include "client/model/profile.h"

// The profile must have all its samples, whose threads are places in `sampled` until this makes them tasks.
// Frees the log's contents.
void timeline_assemble(struct profile *profile, struct trace_log *log, const task_list *sampled);

// Two of its last steps. The first names the calls from slices; the second splits, names and sorts the turns.
void methods_name_calls(struct profile *profile);
void turn_names_assign(struct profile *profile);

// Turns a recording's trace events into its timeline.
#pragma once

#include "client/load/assembly/trace_log.h"
#include "client/model/profile.h"

// The profile must have all its samples, whose threads are places in `sampled` until this makes them tasks.
// Frees the log's contents.
void timeline_assemble(struct profile *profile, struct trace_log *log, const task_list *sampled);

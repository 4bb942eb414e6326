// `record --repeat`: the same recording several times over, into a folder that `diff` takes as a group.
#pragma once

#include <jansson.h>

#include "client/os/destination.h"
#include "client/text/command.h"

#define DEFAULT_RUNS_FOLDER "runs"

// Records one run. `result` is what `record --json` would print of it.
typedef bool run_recorder(struct invocation *invocation, struct destination *destination,
                          bool follows_another, json_t **result, struct error *error);

// Refuses flags that make no sense with, or without, --repeat.
bool repeating_check(const struct invocation *invocation, struct error *error);

// Stops at a run that does not end well, and sets that one aside, so that the folder holds only whole runs.
bool repeating_run(struct invocation *invocation, run_recorder *record, struct error *error);

// Loads, one at a time, the recordings that a command line names or chooses. One that is bad, or that the
// filters keep nothing of, is left out and counted.
#pragma once

#include "client/inputs/choosing.h"
#include "client/model/profile.h"

struct many_inputs {
    size_t count;         // that were loaded
    string_list problems; // one for each bad file
    string_list notes;    // on what else was left out
};

// Whether the command line names several recordings or a folder, or chooses among them.
bool many_inputs_are_asked(const struct invocation *invocation);

// `take` gets each profile, and its chosen event if `selects_samples`. Fails if that does, or if none was
// loaded. `inputs` must be zeroed, and freed even after a failure.
bool many_inputs_load(const struct invocation *invocation, bool selects_samples,
                      bool (*take)(void *context, const struct profile *profile, uint32_t event,
                                   struct error *error),
                      void *context, struct many_inputs *inputs, struct error *error);

void many_inputs_free(struct many_inputs *inputs);

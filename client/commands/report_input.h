// What `report` and `export` share: the flags that choose samples, and loading the recording through them.
#pragma once

#include "client/cli/command.h"
#include "client/profile/profile.h"

// The filters, and -e.
extern const struct flag selection_flags[];

// Loads the recording that the command line names, with its filters applied. `event` is the one that -e
// names, or else the first.
struct profile *report_input_load(const struct invocation *invocation, uint32_t *event, struct error *error);

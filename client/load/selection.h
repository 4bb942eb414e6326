// Applies a filter to a profile that is loaded and named. Every profile goes through one of these, once,
// before it is analysed.
#pragma once

#include "client/model/filter.h"
#include "client/model/profile.h"

// Marks the chosen tasks and time, drops the samples that fail the filter, and weighs what it could not
// decide. Fails if the filter matches nothing.
bool selection_apply(struct profile *profile, const struct filter *filter, struct error *error);

// Only marks the tasks and time, and leaves every sample: what one thread waits for is another's work.
bool selection_apply_to_timeline(struct profile *profile, const struct filter *filter, struct error *error);

// Selects the whole of a profile, which may be NULL, and returns it.
struct profile *selection_of_all(struct profile *profile);

// No recording gives a lock's address. Waits are taken to be for one lock if they are in one process, and are
// in the same place, name the same lock, or have holders that were in the same place.
#pragma once

#include "client/analysis/explain/explain.h"

// From the waits at the top of the spans' splits.
struct locks *locks_find(const struct explanation *explanation);

// From those at the top of one split.
struct locks *locks_find_in(const struct explanation *explanation, const struct split *split);

// A number for the lock that one of those waits was for.
uint32_t locks_identify(struct locks *locks, const struct cause *wait);

// Gives `wait` the lock's name and the place that `other` has, where it lacks them.
void locks_improve_name(struct cause *wait, const struct cause *other);

void locks_free(struct locks *locks);

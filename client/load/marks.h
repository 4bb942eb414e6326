// Makes times of the marks that a filter names. A mark is one of `perfctl mark` or --drive, or an instant.
#pragma once

#include "client/model/filter.h"
#include "client/model/profile.h"

// The range begins at the first such mark, and ends at the first of the other kind after its beginning.
bool marks_find_range(const struct profile *profile, struct filter *filter, struct error *error);

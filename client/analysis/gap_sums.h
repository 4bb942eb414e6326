// What a timeline's gaps add up to, in the time that the filter selects.
#pragma once

#include <jansson.h>

#include "client/model/profile.h"

// Appends a sentence for each cause and set of sources.
void gap_sums_describe(const struct profile *profile, string_list *sentences);

// An entry for each source and cause.
json_t *gap_sums_json(const struct profile *profile);

// Whose a counter is.
#pragma once

#include "client/model/timeline.h"

// Whether the filter selects its thread or process. A temperature has neither, and is always selected.
bool counter_is_selected(const struct timeline *timeline, const struct counter *counter);

// The text that atrace writes to trace_marker: "B|pid|name" and the rest.
#pragma once

#include <stdbool.h>

#include "common/recording/trace_event.h"

// Sets the kind, values and texts of `event`, which then point into `text`: it is cut up in place. Returns
// false, and leaves `event` alone, if the text is not one of atrace's.
bool marker_parse(char *text, struct trace_event *event);

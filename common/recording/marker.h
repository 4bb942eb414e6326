// The text that atrace writes to trace_marker: "B|pid|name" and the rest.
#pragma once

#include <stdbool.h>

#include "common/recording/trace_event.h"

// Sets the kind, values and texts of `event`, which then point into `text`: it is cut up in place. Returns
// false, and leaves `event` alone, if the text is not one of atrace's.
bool marker_parse(char *text, struct trace_event *event);

// Whether a marker has this name, alone or with more after a space, as in "Choreographer#doFrame 1234".
bool marker_is_named(const char *text, const char *name);

// Choreographer's work for one vsync, which may or may not draw.
bool marker_is_do_frame(const char *text);

// The render thread's part of a frame.
bool marker_is_draw_frame(const char *text);

// Any text that is named by itself is tried as a trace. In an archive, one must be told from a README or a
// log.
#pragma once

#include "client/formats/unpack/input_stream.h"

// Reads the stream's beginning.
bool ftrace_search_finds_trace(struct input_stream *stream);

// An input's unpacked bytes in memory, for formats that name things only after they have used them.
#pragma once

#include "client/formats/unpack/input_stream.h"
#include "common/perf_data/bytes.h"

enum {
    WHOLE_INPUT_MAX_BYTES = 1 << 30
};

// The caller frees `bytes->next`, whatever the result. `stream->is_cut` then says whether the end is missing.
bool whole_input_read(struct input_stream *stream, struct bytes *bytes, struct error *error);

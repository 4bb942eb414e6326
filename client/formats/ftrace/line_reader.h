// The lines of a trace. It holds a few at a time.
#pragma once

#include "client/formats/unpack/input_stream.h"

enum {
    LINE_READER_BYTES = 128 << 10
};

// It starts zeroed, but for `stream`.
struct line_reader {
    struct input_stream *stream;
    char text[LINE_READER_BYTES + 1];
    size_t start, end;
    char newline;
    bool skipping; // the rest of a line that was cut
};

// The next line, without its ending or trailing blanks, which the caller may change. Very long lines are cut.
// NULL at the end.
char *line_reader_next(struct line_reader *reader);

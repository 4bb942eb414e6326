// Gives a builder the trace events of a .perfd file, which must have passed perfd_trace_check. A ring's
// recording begins in the middle of its session, so its rows can speak of times before its start.
#pragma once

#include "client/load/builder.h"

// Set the first three, and leave the rest zeroed.
struct row_reader {
    struct builder *builder;
    uint64_t start_ns;
    bool is_of_ring;
    bool begins_stream; // these two are of the chunk in hand
    size_t noted;
    uint64_t count;
    struct key_table keys, names;
    VEC(struct trace_event) counters; // the last skipped value, by key
};

// In the first chunk of a ring's stream, spans that were already open begin where they are restated, and a
// note gives the age of a long one.
void row_reader_add(struct row_reader *reader, const Perfd__Trace *trace, uint64_t first_ns,
                    bool begins_stream);

// For a chunk before the part that is read. Segments restate all that lasts but marker counters.
void row_reader_skip(struct row_reader *reader, const Perfd__Trace *trace, uint64_t first_ns);

// Adds those counters, and frees them.
void row_reader_finish(struct row_reader *reader);

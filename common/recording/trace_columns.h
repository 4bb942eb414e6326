// Trace events on their way into a chunk. A zeroed one is empty.
#pragma once

#include "common/base/map.h"
#include "common/base/vec.h"
#include "common/recording/trace_event.h"

enum {
    TRACE_MAX_TEXT_BYTES = 4096 // a longer text is cut
};

struct trace_columns {
    VEC(int64_t) times, values;
    VEC(uint32_t) kinds, cpus, tids, shapes, texts;
    VEC(ProtobufCBinaryData) text_table;
    struct map text_places; // by hash, from 1
    size_t text_bytes;
};

void trace_columns_add(struct trace_columns *columns, const struct trace_event *event);

// A zeroed one is at the first row.
struct trace_cursor {
    size_t row, value, text;
};

// Reads the rows back, before trace_columns_finish. Returns false after the last.
bool trace_columns_next(const struct trace_columns *columns, struct trace_cursor *cursor,
                        struct trace_event *event);

// The message points into the columns, to which nothing can be added after this. `*first_ns`, the chunk's
// first time, moves back to the earliest row's.
Perfd__Trace trace_columns_finish(struct trace_columns *columns, uint64_t *first_ns);

void trace_columns_free(struct trace_columns *columns);

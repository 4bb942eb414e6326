// The tables that a query can name. Each has typed columns, most of them the report's, and a function that
// hands over one recording's rows. Adding one is that and a row in QUERY_TABLES.
#pragma once

#include "client/analysis/explain/explain.h"
#include "client/analysis/verdict.h"
#include "client/model/task_terms.h"

// One recording, as the tables read it.
struct table_source {
    const struct profile *profile;
    uint32_t number;                       // among the recordings, from 0
    event_set events;                      // whose samples are wanted
    const struct verdict *verdict;         // NULL unless the table is made from the selection
    const struct explanation *explanation; // NULL unless it is made from this
    string_list *notes;                    // on what the rows infer or leave out
};

// Where rows go. The cells' context is the timeline, unless the table sets another.
struct table_writer {
    struct cells cells;
    const struct table_source *source;
    void (*add)(struct table_writer *writer, const void *row);
};

enum table_origin {
    TABLE_FROM_SELECTION,
    TABLE_FROM_EXPLANATION, // which needs the samples that a filter would drop
};

struct query_table {
    const char *name;
    const char *about;
    // At most 62. Of two with one name the later counts. A row may leave out some, which are then NULL.
    table_columns *columns;
    void (*fill)(struct table_writer *writer, const struct table_source *source);
    enum table_origin origin;
};

// clang-format off
#define QUERY_TABLES(ROW) \
    ROW(slices) ROW(async_slices) ROW(instants) ROW(frames) ROW(messages) ROW(calls) ROW(thread_states) \
    ROW(counters) ROW(samples) ROW(stacks) ROW(events) ROW(threads) ROW(processes) ROW(startups) \
    ROW(startup_phases) ROW(spans) ROW(parts) ROW(findings) ROW(heap_stacks) ROW(recordings) ROW(verdict)
// clang-format on

#define QUERY_TABLE_DECLARE(name) extern const struct query_table name##_table;
QUERY_TABLES(QUERY_TABLE_DECLARE)

static inline const struct table_source *table_source_of(const struct cells *out)
{
    return ((const struct table_writer *)out)->source;
}

// The id of what has this place in the recording, or unknown for NOBODY. No two recordings share an id, so a
// join on one cannot mix them.
static inline struct value table_id(const struct cells *out, uint32_t place)
{
    return KNOWN_IF(place != NOBODY, table_source_of(out)->number * UINT64_C(10000000000) + place);
}

#define ID_FIELD(name, place) FIELD(name, UNIT_NUMBER, table_id(out, place))

// Finds a table's rows that have given values in some columns, start in a range of time, and end at or after
// a time. Each row costs at most a logarithm, however long and nested the rows' times are. That is what makes
// a join on thread and time fast, whether it asks what a span contains, what overlaps it or what contains it.
#pragma once

#include "client/query/store.h"

enum {
    SEARCH_MAX_KEYS = 4
};

// What all the searches of one place in a query have in common.
struct search_shape {
    int key_count, keys[SEARCH_MAX_KEYS]; // columns
    int by_start, by_end;                 // whether these times are bounded; the second needs the first
};

// The bounds are included.
struct search_terms {
    int64_t keys[SEARCH_MAX_KEYS];
    int64_t least_start, most_start, least_end;
};

struct row_search {
    const struct row_index *index;
    struct search_terms terms;
    bool is_sorted;
    size_t next, end;
};

// The table must be filled. Sorting waits for a second search, since one alone is faster as a scan.
struct row_index *row_index_new(const struct stored_table *table, struct search_shape shape);

bool row_index_has_shape(const struct row_index *index, const struct search_shape *shape);

void row_index_free(struct row_index *index);

struct row_search row_search_begin(struct row_index *index, const struct search_terms *terms);

// Returns false after the last.
bool row_search_next(struct row_search *search, size_t *row);

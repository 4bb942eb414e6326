// The rows that a query reads, of all its recordings. Only the columns that it names are kept, each as an
// array of numbers, so a recording can be freed before the next is loaded.
#pragma once

#include "client/query/tables/table.h"

#define NULL_CELL INT64_MIN
#define NO_COLUMN (-1)

struct stored_column {
    const char *name;
    bool is_text;   // a cell is then an id among the store's texts
    int64_t *cells; // NULL unless it is wanted
};

struct stored_table {
    const struct query_table *description;
    VEC(struct stored_column) columns; // the first is `recording`
    int start_column, end_column;      // of the time that a row covers, or NO_COLUMN
    bool is_named;                     // by the query, even if that has a mistake
    bool is_read;
    uint64_t wanted; // a bit for each column
    size_t count, capacity;
    size_t recordings; // that have rows in it
};

struct store {
    VEC(struct stored_table) tables;
    struct key_table texts;
};

// It has every table, empty.
struct store *store_new(void);

bool store_reads(const struct store *store, enum table_origin origin);

// Adds a recording's rows to the tables of that origin that are read.
void store_fill(struct store *store, enum table_origin origin, const struct table_source *source);

// NO_COLUMN if it has none of that name.
int store_find_column(const struct stored_table *table, const char *name);

// Accepts NULL.
void store_free(struct store *store);

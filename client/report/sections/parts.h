// What the sections are made of: rows found by a key, and the columns that several have.
#pragma once

#include "client/model/task_terms.h"
#include "client/report/sections/section.h"

// The row of `rows` for a key of up to four numbers. A new one is zeroed. `keys` is a struct key_table.
#define ROW_FOR(rows, keys, ...)                                                                             \
    ((__typeof__((rows)->items))row_for((VEC_RESERVE(rows, 1)), &(rows)->count, sizeof *(rows)->items, keys, \
                                        (const uint64_t[4]){__VA_ARGS__}))
void *row_for(void *items, size_t *count, size_t item_size, struct key_table *keys, const uint64_t key[4]);

// A format and its arguments, for "3 calls".
#define COUNTED "%s %s%s"
#define COUNT_OF_NOUN(count, noun) format_count(count).text, noun, plural(count)

// Of a struct series_range.
table_columns range_columns;

// What the sections are made of: rows found by a key, cells, and fields.
#pragma once

#include "client/model/lookup.h"
#include "client/model/task_terms.h"
#include "client/report/sections/section.h"
#include "client/text/json_fields.h"
#include "client/text/layout.h"

// The row of `rows` for a key of up to four numbers. A new one is zeroed. `keys` is a struct key_table.
#define ROW_FOR(rows, keys, ...)                                                                             \
    ((__typeof__((rows)->items))row_for((VEC_RESERVE(rows, 1)), &(rows)->count, sizeof *(rows)->items, keys, \
                                        (const uint64_t[4]){__VA_ARGS__}))
void *row_for(void *items, size_t *count, size_t item_size, struct key_table *keys, const uint64_t key[4]);

// Begins a table. Headings that end in '<' are of names; the others are of figures.
#define TABLE_OF(...) table_of((const char *const[]){__VA_ARGS__, NULL})
struct table table_of(const char *const *headings);

// How many of `count` rows the page shows.
static inline size_t page_rows(struct section_page page, size_t count)
{
    return layout_rows_shown(count, page.limit);
}

// Prints the table, if it has rows, and says how many of `count` were left out. Frees its contents.
void page_table(struct section_page page, struct table *table, size_t count);

void cell_count(struct table *table, uint64_t count);
void cell_duration(struct table *table, uint64_t ns);
// From the recording's start, as --from takes it.
void cell_time(struct table *table, const struct profile *profile, uint64_t time_ns);
void cell_task(struct table *table, const struct task *task);
void cell_named_process(struct table *table, const char *name, uint32_t pid);
void cell_process(struct table *table, const struct timeline *timeline, uint32_t pid);

// "cpu_ns", "runnable_ns", "blocked_ns" and "unknown_ns".
void set_state_times(json_t *object, const struct state_times *times);

// A format and its arguments, for "3 calls".
#define COUNTED "%s %s%s"
#define COUNT_OF_NOUN(count, noun) format_count(count).text, noun, plural(count)

// "first", "last", "min" and "max".
void set_range(json_t *object, const struct series_range *range);

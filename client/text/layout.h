// Tables and sentences laid out for a terminal. On a terminal they fit its width; in a pipe or a file nothing
// is shortened or wrapped, so that tools can search it. All text is made printable.
#pragma once

#include <stdio.h>

#include "client/text/units.h"

// The terminal's columns, or 0 if `out` is not a terminal.
size_t layout_width(FILE *out);

// Prints `text` after `prefix`. Further lines are indented as far as the prefix reaches.
void layout_paragraph(FILE *out, const char *prefix, const char *text);

// The same, and frees `text`.
void layout_take_paragraph(FILE *out, const char *prefix, char *text);

// How many of `count` rows a --limit shows. 0 is no limit.
static inline size_t layout_rows_shown(size_t count, size_t limit)
{
    return limit ? MIN(limit, count) : count;
}

// Says how many rows --limit has left out, if any.
void layout_left_out(FILE *out, size_t rows);

// A percentage that is 0.0% or 100.0% only if it is exactly that.
struct formatted format_share(uint64_t part, uint64_t whole);

// "s", unless `count` is 1.
static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

enum alignment {
    ALIGN_RIGHT,      // figures, never shortened
    ALIGN_LEFT,       // names; the last column gets the room that is left
    ALIGN_LEFT_WHOLE, // words that are to be typed, never shortened
};

// A zeroed one is empty. Add every column, and then the cells, row by row.
struct table {
    VEC(enum alignment) columns;
    string_list cells; // the headings first
};

void table_add_column(struct table *table, const char *heading, enum alignment alignment);

void table_add_cell(struct table *table, const char *text);

// The same, and frees `text`.
void table_take_cell(struct table *table, char *text);

// Prints the table, and frees its contents.
void table_print(struct table *table, FILE *out);

void table_free(struct table *table);

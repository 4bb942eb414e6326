// Everything that a page carries, and the one file that it becomes. Small facts are JSON. Long lists are
// tables of numbers, packed by column and compressed, which script/unpack.js reads; script/types.d.ts
// describes both.
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "client/model/intern.h"

enum {
    BUNDLE_MAX_COLUMNS = 18
};

struct bundle {
    json_t *data;
    struct key_table texts;
    VEC(uint8_t) packed;
};

// A table that is being filled.
struct bundle_table {
    const char *name, *columns; // the columns' names, between spaces
    size_t count;
    int64_t last[BUNDLE_MAX_COLUMNS];
    VEC(uint8_t) bytes[BUNDLE_MAX_COLUMNS];
};

// `facts` are shown under the title. It takes them over.
struct bundle bundle_new(const char *title, string_list *facts);

// A JSON string, made printable: a name must not reorder the text around it.
json_t *bundle_string(const char *text);

// A text's number, for a table.
uint32_t bundle_text(struct bundle *bundle, const char *text);

// Takes over `value`.
void bundle_set(struct bundle *bundle, const char *key, json_t *value);

// Adds a row, with a value for each column.
#define BUNDLE_ROW(table, ...) \
    bundle_row(table, (const int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))
void bundle_row(struct bundle_table *table, const int64_t *values, size_t count);

// Frees the table's contents.
void bundle_add_table(struct bundle *bundle, struct bundle_table *table);

// Frees the bundle's contents.
void bundle_write_page(struct bundle *bundle, FILE *out);

// A comparison for people and for programs.
#pragma once

#include "client/analysis/diff/comparison.h"
#include "client/text/columns.h"

// Each table has at most `limit` rows, or all with 0.
void comparison_print(const struct comparison *comparison, size_t limit, FILE *out);

// The result in one sentence, which the caller frees.
char *comparison_summary(const struct comparison *comparison);

// "8 runs of cpu-clock: a to b". The caller frees it.
char *comparison_describe_group(const conditions_list *runs);

// Makes a JSON string of what a recording said.
typedef json_t *string_maker(const char *text);

json_t *comparison_json(const struct comparison *comparison, string_maker *string);

// The context of the columns below.
struct compared {
    const struct comparison *comparison;
    string_maker *string;  // for JSON
    enum figure_kind kind; // of the table that is being written
};

// Of a struct change, and a document with a table of them for each kind of figure.
table_columns change_columns, change_tables;

// A comparison for people and for programs.
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "client/analysis/diff/comparison.h"

static inline const char *change_kind_name(enum change_kind kind)
{
    static const char *const names[] = {"noise", "slower", "faster", "untested"};
    return names[kind];
}

// Each table has at most `limit` rows, or all with 0.
void comparison_print(const struct comparison *comparison, size_t limit, FILE *out);

// The result in one sentence, which the caller frees.
char *comparison_summary(const struct comparison *comparison);

// "8 runs of cpu-clock: a to b". The caller frees it.
char *comparison_describe_group(const conditions_list *runs);

// Makes a JSON string of what a recording said.
typedef json_t *string_maker(const char *text);

json_t *comparison_json(const struct comparison *comparison, string_maker *string);

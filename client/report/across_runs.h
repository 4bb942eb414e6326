// The figures that `diff` compares, for each of a report's recordings and in all. Those of different apps or
// benchmarks are kept apart. A zeroed one is empty.
#pragma once

#include <jansson.h>

#include "client/analysis/diff/study.h"

struct across_runs {
    struct key_table subjects;
    VEC(struct subject_runs {
        const char *name;
        struct study study;
        string_list recordings;
    })
    list;
};

// `subject` is the app or the benchmark, or empty.
void across_runs_add(struct across_runs *across, const char *subject, const struct profile *profile);

void across_runs_add_notes(const struct across_runs *across, string_list *notes);

// At most `limit` rows in a table and runs in a row, or all with 0.
void across_runs_print(const struct across_runs *across, FILE *out, size_t limit);

json_t *across_runs_json(const struct across_runs *across);

void across_runs_free(struct across_runs *across);

// The comparisons of one `diff`. Macrobenchmark puts all its benchmarks' traces in one folder, and each is
// compared with itself alone. Any other two groups are one benchmark without a name.
#pragma once

#include "client/analysis/diff/wording.h"

struct benchmark {
    const char *name;
    VEC(char *) recordings[SIDES];
    struct study study;
    struct comparison comparison;
};

// Set the first two, and leave the rest zeroed.
struct suite {
    struct study blank; // how each study is to be made
    struct gate gate;

    VEC(struct benchmark) benchmarks;
    // Of the whole. A lone benchmark's comparison takes them over.
    string_list notes;
    obstacle_list obstacles;
    enum outcome outcome;
    string_list all_recordings;
    struct key_table names;
};

// Takes over `benchmark`, the name of the one that the recording is of.
void suite_add_recording(struct suite *suite, enum side side, char *benchmark, const char *recording);

// Call it once all recordings have been added, with the number of each side's runs that failed and are not
// among them.
void suite_weigh_failures(struct suite *suite, size_t failed_before, size_t failed_after);

// Keeps the benchmarks that both sides have. The caller then adds their recordings to their studies.
bool suite_match(struct suite *suite, struct error *error);

void suite_judge(struct suite *suite);

// The first that regressed, or else that could not be judged, or else that changed.
const struct benchmark *suite_worst(const struct suite *suite);

// The result in one sentence, which the caller frees.
char *suite_summary(const struct suite *suite, quoter *quote);

// Each table has at most `limit` rows, or all with 0.
void suite_print(const struct suite *suite, size_t limit, FILE *out);
void suite_print_markdown(const struct suite *suite, size_t limit, FILE *out);

json_t *suite_json(const struct suite *suite);

void suite_free(struct suite *suite);

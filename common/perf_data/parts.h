// The steps of perf_data_open, which are in several files.
#pragma once

#include "common/perf_data/file.h"

// Adds a sentence that begins with the file's name. Only the first few are kept.
__attribute__((format(printf, 2, 3))) void perf_data_flaw(struct perf_data *data, const char *format, ...);

// `attributes` is a perf_event_attr of any size, and `ids` an array.
void perf_data_add_event(struct perf_data *data, struct bytes attributes, struct bytes ids);

// Lists the records, in the file's order. `piped` says that they also hold what a file has around them.
bool perf_data_index(struct perf_data *data, struct bytes records, bool piped, struct error *error);

void perf_data_read_features(struct perf_data *data);

typedef VEC(struct bytes) piece_list;

// Sets `expanded` from the bodies of the compressed records, which are one stream that they cut at any byte.
bool perf_data_expand(struct perf_data *data, const piece_list *pieces, bool *damaged, struct error *error);

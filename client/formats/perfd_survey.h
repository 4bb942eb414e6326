// A first pass over a recording, by its chunks' headers: when it begins and ends, which chunks are to be
// read, and whether those are within the limits.
#pragma once

#include "client/profile/filter.h"
#include "common/recording/scanner.h"

struct survey {
    uint64_t start_ns, end_ns; // a time filter needs the start before the first sample is read
    VEC(uint64_t) passed_over; // the offsets of chunks that are far from the filter's time, the last first
};

bool survey_take(struct survey *survey, int fd, const char *name, const struct filter *filter,
                 struct error *error);

// As scanner_next, without the chunks that are passed over. `passed` counts those, and begins at 0.
enum scan_result survey_next(const struct survey *survey, size_t *passed, struct scanner *scanner,
                             struct scanned_chunk *chunk, struct error *error);

// What a reader must know if chunks are passed over, or NULL. The caller frees it.
char *survey_describe_part(const struct survey *survey, const char *name);

void survey_free(struct survey *survey);

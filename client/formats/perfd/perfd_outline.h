// A first pass over a recording, by its chunks' headers: when it begins and ends, which chunks are near
// enough to the hinted time to be kept, and whether those are within the limits.
#pragma once

#include "client/load/load_options.h"
#include "client/model/intern.h"
#include "common/recording/scanner.h"

struct segment_run {
    uint64_t first, end; // the second is past the last
    uint32_t final;      // of the whole stream
};

struct outline {
    uint64_t start_ns, end_ns;       // a time filter needs the start before the first sample is read
    uint64_t started_ns, stopped_ns; // as the daemon says, where they bound those; else 0
    bool has_frees;                  // which may come at any time, so that no part can be left unread
    bool is_partial;
    struct id_table places; // of each stream in `near`
    VEC(struct segment_run) near;
};

enum nearness {
    CHUNK_IS_EARLY,
    CHUNK_IS_NEAR, // all are, unless the file is very large
    CHUNK_IS_LATE,
};

bool outline_read(struct outline *outline, int fd, const char *name, const struct load_options *options,
                  struct error *error);

enum nearness outline_place(struct outline *outline, const struct chunk_header *header);

// Only for a chunk that is not near.
bool outline_is_in_final_segment(struct outline *outline, const struct chunk_header *header);

void outline_free(struct outline *outline);

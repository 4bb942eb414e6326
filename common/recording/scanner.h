// Walks the chunks of a recording file, one in memory at a time, and tells a cut from damage.
#pragma once

#include "common/recording/chunk.h"

struct scanner;

enum scan_result {
    SCAN_CHUNK,   // a chunk with a good checksum
    SCAN_DAMAGED, // bytes that are not a good chunk; the next call goes on after them
    SCAN_CUT,     // the file ends inside a chunk; the next call gives SCAN_END
    SCAN_END,
    SCAN_ERROR, // the file could not be read
};

struct scanned_chunk {
    uint64_t offset; // where the chunk, the damage or the cut chunk begins
    uint64_t size;
    // Only for SCAN_CHUNK. The bytes last until the next call.
    struct chunk_header header;
    const uint8_t *bytes;
};

// Checks the file header. `fd` must be seekable; it and `name` stay the caller's.
struct scanner *scanner_open(int fd, const char *name, struct error *error);

enum scan_result scanner_next(struct scanner *scanner, struct scanned_chunk *chunk, struct error *error);

void scanner_close(struct scanner *scanner);

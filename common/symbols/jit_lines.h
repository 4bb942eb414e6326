// The inside of a jit_map: jit_map.c reads the lines, and jit_sites.c tells from them what ran when.
#pragma once

#include "common/base/map.h"
#include "common/base/vec.h"
#include "common/symbols/jit_map.h"

enum {
    JIT_BUCKET_SHIFT = 12,
    JIT_CODE_SIZE_BITS = 26,
};

struct jit_line {
    uint64_t address;
    uint64_t earliest_ns, latest_ns; // when it was written
    char *name;
    uint32_t size;
    uint32_t version;                     // of the map, once it had this line
    uint32_t first_edition, last_edition; // of the file, that had it
    bool was_held_back;                   // its code may be much older than the line
    bool ran_first;                       // its code was sampled before it was written
};

// Each 4 KiB of addresses has a list of the lines that touch it, newest first.
struct jit_link {
    uint32_t line;
    uint32_t next; // counted from 1
};

struct jit_map {
    VEC(struct jit_line) lines;
    VEC(struct jit_link) links;
    struct map buckets;
    struct map current_lines; // by sampled address, counted from 1; emptied when any code is replaced
    uint32_t version;
    uint32_t edition;      // 0 before the first line; goes up when the file is written again
    uint64_t rewritten_ns; // the earliest at which this edition began
    bool lags, full;

    off_t read_offset;
    uint32_t tail_checksum; // of the bytes just before that
    uint64_t kept_bytes;    // of the lines that were kept, from all editions
    uint64_t unfinished_ns; // since when the file has ended inside a line; else 0
};

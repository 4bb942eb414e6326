// The names of generated code, from the perf map file that a runtime writes: lines of "START SIZE name", in
// hexadecimal. Other lines are passed over.
//
// A runtime uses an address for one function after another, and a line has no time. So every line is kept,
// with what its reader knew of when it was written. Where that does not tell which function ran, all that may
// have are given.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#define JIT_CANDIDATES_NOTE                                                                             \
    "a perf map gives some addresses to one function after another; a sample that may be of either is " \
    "named 'A or B'"

struct jit_map;

enum {
    JIT_MAX_CANDIDATES = 8
};

// When the lines that a reading finds were written.
struct jit_reading {
    off_t size; // of the file then; nothing beyond it is read
    uint64_t earliest_ns, latest_ns;
    uint64_t last_line_ns; // the earliest for the line that ends the file, if more is known of it; else 0
    bool last_chance;      // a last line without its newline will not be finished, so it is read
};

// An address, and what the map said of it at some time. Equal sites always get equal names.
typedef uint64_t jit_site;

// The functions that may have been at a site, newest first. The names last as long as their map.
struct jit_candidates {
    const char *names[JIT_MAX_CANDIDATES];
    size_t count;
    bool has_more;
    bool may_be_older; // the code may also be what was there before the map's first line for it
};

struct jit_map *jit_map_new(void);

// Reads the lines that are new since the last call, or all of a file that was written again.
void jit_map_update(struct jit_map *map, FILE *file, struct jit_reading reading);

// Whether the file outgrew the limits, and was read only in part. Then nothing has a name.
bool jit_map_is_full(const struct jit_map *map);

// The map must have been read since `time_ns`.
jit_site jit_map_site(struct jit_map *map, uint64_t address, uint64_t time_ns);

// Whether no line had named the site's address by its time.
bool jit_site_is_undescribed(jit_site site);

uint64_t jit_map_address(const struct jit_map *map, jit_site site);

// Adds to `found`. Later readings may name a site that was undescribed. If jit_map_lags, they may also add a
// candidate to any other.
void jit_map_name_site(struct jit_map *map, jit_site site, struct jit_candidates *found);

// For a sample whose time cannot be compared with the map's: adds every function that was ever there.
void jit_map_name_address(const struct jit_map *map, uint64_t address, struct jit_candidates *found);

// Whether the runtime has been seen to describe code only after running it.
bool jit_map_lags(const struct jit_map *map);

// Goes up with each reading that found something new.
uint32_t jit_map_version(const struct jit_map *map);

// "", "parse", or "parse or draw". The caller frees it.
char *jit_candidates_join(const struct jit_candidates *found);

// Accepts NULL.
void jit_map_free(struct jit_map *map);

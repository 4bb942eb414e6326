// The steps of `--drive`. A script becomes numbers and names from a fixed list, so that none of its text
// reaches Android's tools.
#pragma once

#include <stdint.h>

#include "common/base/error.h"
#include "common/base/vec.h"

#define DRIVE_ENDED_MARK "drive ended"

enum {
    MAX_DRIVE_SIZE = 4096
};

struct drive_coordinate {
    double value;
    bool is_percent; // of the screen; or else in pixels
};

struct drive_step {
    enum drive_verb {
        DRIVE_TAP,
        DRIVE_SWIPE,
        DRIVE_KEY,
        DRIVE_WAIT,
        DRIVE_MARK,
    } verb;
    char *text;       // as written, with single spaces and its verb and key in lower case
    const char *mark; // in `text`
    struct drive_coordinate coordinates[4]; // x and y in turn
    size_t coordinate_count;
    uint64_t ns;     // of a swipe or a wait
    const char *key; // Android's name for it
};

typedef VEC(struct drive_step) drive_script;

// An empty text has no steps. The script must be freed even after a failure.
bool drive_script_parse(const char *text, drive_script *script, struct error *error);

// Its steps' texts as one. The caller frees it.
char *drive_script_text(const drive_script *script);

// How long its waits and swipes take.
uint64_t drive_script_ns(const drive_script *script);

void drive_script_free(drive_script *script);

// What a loader is told beside the file. None of it selects: load/selection.h does that afterwards. A zeroed
// one loads everything, under the names that the device gave, without ART's frames.
#pragma once

#include "client/model/time_range.h"
#include "common/base/clock.h"

// Kept on each side of a hinted time, for what crosses its ends.
#define LOAD_MARGIN_NS (10 * NS_PER_SECOND)

// What the user has given for naming a recording's code better than the device could.
struct naming {
    struct symbol_files *files;    // or NULL
    struct proguard *proguard;     // or NULL
    struct jit_owners *jit_owners; // or NULL
    bool show_art_frames;
};

struct load_options {
    struct naming naming;
    const char *event; // that will be asked for, or NULL; a loader does not add it to others
    bool keeps_trace_log;

    // Hints, which save memory.
    struct time_range time;        // a loader may skip what is far from it, if it says so in a note
    struct time_range sample_time; // samples far from it will not be read, so the builder drops them
};

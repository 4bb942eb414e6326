// An app's start, from its process's birth to the end of its first frame, in phases that add up to it.
#pragma once

#include "client/model/frames.h"
#include "client/text/columns.h"

enum {
    STARTUP_MAX_PHASES = 10
};

struct startup_phase {
    const char *name;
    uint64_t start_ns, end_ns;
};

enum startup_end {
    STARTUP_ENDS_AT_FRAME,
    STARTUP_ENDS_AT_AM_TIME, // inferred: no frame was recorded, so it is where `am start -W` puts it
    STARTUP_UNFINISHED,      // neither is known: it ends with the last phase that was seen
};

struct startup {
    uint32_t task; // the main thread; NOBODY if the recording has no start-up
    uint64_t start_ns, end_ns;
    bool from_birth; // false if the process was there before, or its birth was not recorded
    enum startup_end end;
    struct drawn_frame first_frame; // with STARTUP_ENDS_AT_FRAME
    struct startup_phase phases[STARTUP_MAX_PHASES];
    size_t phase_count;
};

// That of the launch, or else of the first selected process that starts, and starts an activity.
struct startup startup_find(const struct profile *profile, const struct frame_set *frames);

// One sentence, with `am start -W`'s figure if there is one. The caller frees it.
char *startup_describe(const struct startup *startup, const struct profile *profile);

// A document of a struct startup, with the timeline as the context.
table_columns startup_fields;

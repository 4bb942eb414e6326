// What Android's kinds of jank mean: their names, and whose fault each is.
#pragma once

#include "client/model/timeline.h"
#include "common/recording/trace_event.h"

// A frame with several has the first of these.
enum jank_cause {
    JANK_CAUSE_NONE,
    JANK_CAUSE_APP,
    JANK_CAUSE_APP_GPU, // inferred: the app missed its deadline, though its threads were done early
    JANK_CAUSE_SURFACEFLINGER,
    JANK_CAUSE_SURFACEFLINGER_GPU,
    JANK_CAUSE_DISPLAY,
    JANK_CAUSE_BUFFER_STUFFING,
    JANK_CAUSE_UNKNOWN,
    JANK_CAUSE_COUNT,
};

enum {
    JANK_KIND_COUNT = 16, // one for each bit from the second on, and one for all that are newer
};

// Whether Jank bits have the kind with this place.
bool jank_has_kind(uint32_t jank, unsigned kind);

// As JSON has it.
const char *jank_kind_name(unsigned kind);

// The names of all its kinds, with commas between. The caller frees it.
char *jank_describe(uint32_t jank);

// Never JANK_CAUSE_APP_GPU, which takes slices to tell.
enum jank_cause jank_cause_of(uint32_t jank);

// As JSON has it, and as it follows "jank from".
const char *jank_cause_name(enum jank_cause cause);
const char *jank_cause_words(enum jank_cause cause);

// As JSON has it; NULL if it is not known.
const char *frame_present_name(Perfd__FramePresent present);

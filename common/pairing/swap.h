// Buffer swaps. A thread that goes on making them is showing frames, however long ago it last polled.
#pragma once

#include <stdbool.h>

#include "common/base/clock.h"

// One swap can be seen several times, within this time.
#define SHORTEST_SWAP_INTERVAL_NS (4 * NS_PER_MS)

enum {
    // A message may draw a window or two. With this many swaps, it is a render loop.
    FEWEST_SWAPS_IN_A_LOOP = 5
};

// Bits: what a function in a stack says of its thread.
enum render_sign {
    RENDER_SWAPS = 1 << 0, // it is handing over a frame, or taking the buffer for the next
    RENDER_LEADS = 1 << 1, // it runs a native activity's loop, whose frames another thread may swap
};

// Whether a slice of this name hands a finished frame to the display.
bool swap_is_slice(const char *name);

// The name may be mangled.
unsigned swap_signs_of_function(const char *name);

// Buffer swaps. A thread that goes on making them is showing frames, however long ago it last polled.
#pragma once

#include <stdbool.h>

// Whether a function or a slice of this name hands a finished frame to the display.
bool swap_is_named(const char *name);

// Sorts frames into groups, since percentiles over an app and a game together would describe neither.
#pragma once

#include "client/model/frames.h"

// Makes the groups of a set that has its frames and pauses, and puts the frames in order.
void frame_groups_make(struct frame_set *frames, const struct profile *profile);

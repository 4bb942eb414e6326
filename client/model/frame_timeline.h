// Makes frames of the rows of Android's frame timeline. A process's layers with one vsync id are one frame,
// and that id joins it to its doFrame and DrawFrames slices.
#pragma once

#include "client/model/frames.h"

// Those of the whole recording, whatever the filter, in no order. They lack their CPU times, and a frame
// without expected times lacks its budget. The caller frees the list.
drawn_frame_list frame_timeline_find(const struct timeline *timeline);

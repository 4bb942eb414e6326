// A set of frames in the words and figures that reports give.
#pragma once

#include "client/model/frames.h"
#include "client/text/columns.h"

// As JSON has it.
const char *frame_kind_name(enum frame_kind kind);

// Its process's name. Where the recording has none, the package of its window, or else words for its pid. The
// caller frees it.
char *frame_group_process(const struct frame_group *group, const struct timeline *timeline);

// What the timeline says of one of its frames, such as "shown late, 3.20 ms past its deadline, with jank from
// buffer stuffing". The caller frees it.
char *frame_judgement(const struct drawn_frame *frame);

// "12 of 247 frames over the 16.7 ms budget (p50 4.10 ms, p90 9.00 ms, p99 33.0 ms)", after whose they are if
// the set has other groups too. The caller frees it.
char *frame_group_headline(const struct frame_set *frames, const struct frame_group *group,
                           const struct timeline *timeline);

// Appends what a reader of those figures should know: what is inferred, assumed or left out.
void frame_set_add_notes(const struct frame_set *frames, const struct profile *profile, string_list *notes);

// A document of a struct frame_set, with the timeline as the context. In full, its text lists the frames.
table_columns frame_set_fields;

// Of a struct drawn_frame, with the timeline as the context. Only the timeline's have the last columns.
table_columns listed_frame_columns;

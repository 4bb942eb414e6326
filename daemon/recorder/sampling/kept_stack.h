// A copy of a walk's result that outlives the walk, and the mappings that it went through. A zeroed one is
// empty.
#pragma once

#include "daemon/recorder/stream/stream.h"

struct kept_stack {
    VEC(struct frame) frames; // innermost first; each run of frames in one binary holds a reference to it
    Perfd__StackEnd end;
};

// Replaces the contents.
void kept_stack_set(struct kept_stack *kept, const struct stream_sample *walked);

void kept_stack_add_innermost(struct kept_stack *kept, struct frame frame);

// Keeps the memory for the next stack.
void kept_stack_clear(struct kept_stack *kept);

void kept_stack_free(struct kept_stack *kept);

// All the buffers that the tracer has, and which source is in which.
#pragma once

#include "daemon/tracer/buffer.h"

// Starts zeroed, but for the journal.
struct buffers {
    struct journal *journal;
    VEC(struct buffer *) open;
};

// Switches the source on, unless it is. Returns its buffer.
const struct buffer *buffers_provide(struct buffers *buffers, enum source source, struct error *error);

// Switches all other sources off, and puts back the shared buffers that are then unused.
void buffers_keep_only(struct buffers *buffers, source_set sources);

// Removes the unused instances, which takes the kernel long, and which nobody need wait for.
void buffers_remove_unused(struct buffers *buffers);

// One segment of a .perfd stream, on its way into a profile. Each chunk is checked in full as it comes, so a
// bad one adds nothing. The good ones wait until the segment ends, because the last of them may still name a
// function of the first.
#pragma once

#include "client/load/builder.h"
#include "common/recording/chunk.h"

struct segment;

// Returns NULL if the profile would have too many events.
struct segment *segment_open(struct builder *builder, const Perfd__Segment *start);

event_set segment_events(const struct segment *segment);

// Takes over the chunk and returns NULL, or else says what is wrong with it; then the segment can only be
// closed. `weight` is the sum over the file so far, which must stay exact.
const char *segment_accept(struct segment *segment, const struct chunk_header *header, Perfd__Chunk *chunk,
                           uint64_t *weight);

// Passes over entries of events that do not exist.
void segment_add_unsampled(const struct segment *segment, const Perfd__Chunk *chunk);

// Adds the accepted chunks to the profile, and frees the segment. Accepts NULL.
void segment_close(struct segment *segment);

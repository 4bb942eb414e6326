// The parts of a stream that run on the writer's thread.
#pragma once

#include "daemon/recorder/stream/crash_copy.h"

// ---- namer.c ----
// Names a segment's frames, each once, and keeps its function dictionary.

struct namer;

struct namer *namer_new(void);

// Sets the chunk's libraries, functions, frames and late names, which last until the next call. Batches must
// come in order. It may add to the batch's notes.
void namer_fill(struct namer *namer, struct batch *batch, Perfd__Chunk *chunk);

// Accepts NULL.
void namer_free(struct namer *namer);

// ---- encoder.c ----
// Turns a batch into a chunk, and sends it to the daemon. Both steps can be slow.

// `segment` describes the stream; a batch that opens a segment supplies the clocks. The batch and the copy
// are used up.
void encoder_send(struct namer *namer, Perfd__Segment segment, struct batch *batch, struct crash_copy copy);

// Names a segment's frames, each once, and keeps its function dictionary. For the writer's thread.
#pragma once

#include "daemon/recorder/stream/batch.h"

struct namer;

struct namer *namer_new(void);

// Sets the chunk's libraries, functions, frames and late names, which last until the next call. Batches must
// come in order. It may add to the batch's notes.
void namer_fill(struct namer *namer, struct batch *batch, Perfd__Chunk *chunk);

// Accepts NULL.
void namer_free(struct namer *namer);

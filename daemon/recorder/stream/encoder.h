// Turns a batch into a chunk, and sends it to the daemon. For the writer's thread: both steps can be slow.
#pragma once

#include "daemon/recorder/stream/namer.h"

// `segment` describes the stream; a batch that opens a segment supplies the clocks. The batch is used up.
void encoder_send(struct namer *namer, Perfd__Segment segment, struct batch *batch);

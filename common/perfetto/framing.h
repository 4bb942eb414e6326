// Cuts a stream of bytes into packets. After damage it finds the next packet.
#pragma once

#include "common/base/vec.h"
#include "common/perfetto/wire.h"

struct perfetto_decoder;

// A zeroed one is at the start of a stream.
struct perfetto_framer {
    VEC(uint8_t) held; // from `taken` on, the start of a packet whose end has not come
    size_t taken;
    bool is_searching;
    bool has_skipped_data; // in this search, since text at either end is only the recorder's messages
};

void perfetto_framer_feed(struct perfetto_framer *framer, struct perfetto_decoder *decoder,
                          struct bytes bytes);

// Reads what is held, and leaves the framer as new. Returns false if the stream did not end with a packet.
bool perfetto_framer_finish(struct perfetto_framer *framer, struct perfetto_decoder *decoder);

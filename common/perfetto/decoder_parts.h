// What the files behind decoder.h share.
#pragma once

#include "common/perfetto/packet.h"

struct perfetto_decoder {
    struct perfetto_listener listener;
    struct perfetto_summary summary;
    struct map sequences; // by id
    perfetto_states states;
    VEC(uint8_t) partial; // the start of a packet whose end has not come
};

void perfetto_read_packet(struct perfetto_decoder *decoder, struct bytes bytes);

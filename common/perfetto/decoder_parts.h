// What the files behind decoder.h share.
#pragma once

#include "common/perfetto/framing.h"
#include "common/perfetto/packet.h"

// Of TracePacket.
enum {
    PACKET_FTRACE = 1,
    PACKET_PROCESS_TREE = 2,
    PACKET_UID = 3,
    PACKET_TIME = 8,
    PACKET_SEQUENCE = 10,
    PACKET_INTERNED_DATA = 12,
    PACKET_FLAGS = 13,
    PACKET_STATE_CLEARED = 41,
    PACKET_FOLLOWS_LOSS = 42,
    PACKET_DEFLATED = 50,
    PACKET_CLOCK = 58,
    PACKET_DEFAULTS = 59,
    PACKET_PID = 79,
    PACKET_MACHINE = 98,
    PACKET_SUPPLEMENT = 28786, // perfd's own
    PACKET_ZSTD = 133,
};

// What a writer puts on every packet.
struct perfetto_stamp {
    bool has_uid, has_sequence;
};

struct perfetto_decoder {
    struct perfetto_listener listener;
    struct perfetto_summary summary;
    struct map sequences; // by id
    perfetto_states states;
    struct perfetto_framer framer;
    struct perfetto_stamp stamp; // of the latest packet
    uint32_t machine;            // of the first packet
    uint64_t unpacked_bytes, max_unpacked_bytes;
    uint64_t described_ns; // when a thread or a CPU last was
    uint64_t damages;      // places where bytes were skipped
    uint64_t kinds;        // a bit for each that an event had
    bool is_unpacking;
};

// Returns false, having done nothing, if it is no packet.
bool perfetto_read_packet(struct perfetto_decoder *decoder, struct bytes bytes);

// Reads the packets in that field of a packet. Returns false if it is cut or damaged.
bool perfetto_unpack(struct perfetto_decoder *decoder, uint32_t field, struct bytes packed);

// For damage that may have taken any number of packets.
void perfetto_lose_bytes(struct perfetto_decoder *decoder);

// For a packet whose body is in a field that has no reader.
void perfetto_count_unread(struct perfetto_decoder *decoder, uint32_t field);

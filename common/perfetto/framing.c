#include "common/perfetto/framing.h"

#include "common/base/text.h"
#include "common/perfetto/decoder_parts.h"

enum {
    PACKET_TAG = 1 << 3 | WIRE_BYTES, // which is also a line feed
    MAX_HEADER_BYTES = 6,
    // Perfetto's writers have 28 bits for a length.
    MAX_PACKET_BYTES = 1 << 28,

    // A search tries every tag, so it looks at each only so far.
    MAX_SOUGHT_BYTES = 1 << 20,
    MAX_SOUGHT_FIELDS = 16,
    SERVICE_SEQUENCE = 1,

    // So many packets at a file's start are no accident, whatever follows.
    CONVINCING_PACKETS = 3,
};

// The service writes it among a trace's first packets.
static const char sync_marker[] = "\x82\x47\x7a\x76\xb2\x8d\x42\xba\x81\xdc\x33\x32\x6d\x57\xa0\x79";

enum frame_state {
    FRAME_WHOLE,
    FRAME_CUT,
    FRAME_BAD,
};

// `packet` is as much of it as there is.
static enum frame_state take_frame(struct bytes *rest, uint64_t max_size, struct bytes *packet)
{
    *packet = (struct bytes){0};
    if (*rest->next != PACKET_TAG)
        return FRAME_BAD;
    struct bytes after = {rest->next + 1, rest->left - 1};
    uint64_t size = wire_varint(&after);
    if (!after.next)
        return rest->left < MAX_HEADER_BYTES ? FRAME_CUT : FRAME_BAD;
    if (size > max_size || rest->left - after.left > MAX_HEADER_BYTES)
        return FRAME_BAD;
    *packet = bytes_take(&after, MIN(size, after.left));
    if (packet->left < size)
        return FRAME_CUT;
    *rest = after;
    return FRAME_WHOLE;
}

static bool is_text(uint8_t byte)
{
    return byte >= ' ' || byte == '\t' || byte == '\n' || byte == '\r' || byte == '\033';
}

static bool is_compression(uint32_t field)
{
    return field == PACKET_DEFLATED || field == PACKET_ZSTD;
}

static bool has_usual_type(struct wire_field field)
{
    bool is_number = field.number == PACKET_UID || field.number == PACKET_TIME ||
                     field.number == PACKET_SEQUENCE || field.number == PACKET_FLAGS;
    bool is_message = field.number == PACKET_FTRACE || field.number == PACKET_PROCESS_TREE;
    return is_number ? field.type == WIRE_VARINT : !is_message || field.type == WIRE_BYTES;
}

// Many inner messages are framed like packets, but lack the stamp of those before.
static bool is_stamped(const struct perfetto_decoder *decoder, struct bytes packet)
{
    bool has_uid = false, has_sequence = false;
    struct wire_field field;
    for (int count = 0; count < MAX_SOUGHT_FIELDS && wire_next(&packet, &field); count++) {
        if (!has_usual_type(field))
            return false;
        if (!count && !packet.left && is_compression(field.number))
            return true;
        has_uid |= field.number == PACKET_UID;
        has_sequence |= field.number == PACKET_SEQUENCE &&
                        (field.value == SERVICE_SEQUENCE || map_get(&decoder->sequences, field.value));
    }
    struct perfetto_stamp needed = decoder->stamp.has_uid || decoder->stamp.has_sequence
                                       ? decoder->stamp
                                       : (struct perfetto_stamp){true, true};
    return has_uid >= needed.has_uid && has_sequence >= needed.has_sequence && packet.next && !packet.left;
}

static void skip_to_tag(struct perfetto_framer *framer, struct bytes *rest)
{
    const uint8_t *tag = memchr(rest->next + 1, PACKET_TAG, rest->left - 1);
    struct bytes skipped = bytes_take(rest, tag ? (size_t)(tag - rest->next) : rest->left);
    for (size_t i = 0; i < skipped.left && !framer->has_skipped_data; i++)
        framer->has_skipped_data = !is_text(skipped.next[i]);
    framer->is_searching = true;
}

// Returns what has to wait for more bytes.
static struct bytes read_frames(struct perfetto_framer *framer, struct perfetto_decoder *decoder,
                                struct bytes rest, bool is_last)
{
    while (rest.left && !decoder->summary.expands_too_far) {
        struct bytes packet, after = rest;
        enum frame_state state =
            take_frame(&after, framer->is_searching ? MAX_SOUGHT_BYTES : MAX_PACKET_BYTES, &packet);
        if (state == FRAME_CUT && !is_last)
            return rest;
        if (state == FRAME_WHOLE && framer->is_searching && is_stamped(decoder, packet)) {
            if (framer->has_skipped_data || decoder->summary.packets)
                perfetto_lose_bytes(decoder);
            framer->is_searching = framer->has_skipped_data = false;
        }
        if (state == FRAME_WHOLE && !framer->is_searching && perfetto_read_packet(decoder, packet))
            rest = after;
        else
            skip_to_tag(framer, &rest);
    }
    return (struct bytes){rest.next, 0};
}

static struct bytes held_bytes(const struct perfetto_framer *framer)
{
    return (struct bytes){framer->held.items + framer->taken, framer->held.count - framer->taken};
}

void perfetto_framer_feed(struct perfetto_framer *framer, struct perfetto_decoder *decoder,
                          struct bytes bytes)
{
    if (!bytes.left)
        return;
    VEC_RESERVE(&framer->held, bytes.left);
    memcpy(framer->held.items + framer->held.count, bytes.next, bytes.left);
    framer->held.count += bytes.left;
    struct bytes rest = read_frames(framer, decoder, held_bytes(framer), false);
    framer->taken = framer->held.count - rest.left;
    if (framer->taken >= rest.left) {
        memmove(framer->held.items, rest.next, rest.left);
        framer->held.count = rest.left;
        framer->taken = 0;
    }
}

// The field that a cut packet ends in, as far as it goes. Its number is 0 if the packet is damaged.
static struct wire_field cut_field(struct bytes packet)
{
    struct wire_field field;
    for (struct bytes rest = packet; wire_next(&rest, &field);)
        packet = rest;
    uint64_t tag = wire_varint(&packet);
    wire_varint(&packet);
    bool is_sound = (tag & 7) == WIRE_BYTES && tag <= UINT32_MAX;
    return (struct wire_field){is_sound ? tag >> 3 : 0, WIRE_BYTES, .bytes = packet};
}

bool perfetto_framer_finish(struct perfetto_framer *framer, struct perfetto_decoder *decoder)
{
    if (framer->held.count > framer->taken) {
        struct bytes rest = held_bytes(framer), packet;
        take_frame(&rest, MAX_PACKET_BYTES, &packet);
        struct wire_field last = framer->is_searching ? (struct wire_field){0} : cut_field(packet);
        uint64_t packets = decoder->summary.packets;
        // Only what follows tells a damaged length from a cut.
        read_frames(framer, decoder, held_bytes(framer), true);
        if (packets == decoder->summary.packets && is_compression(last.number))
            perfetto_unpack(decoder, last.number, last.bytes);
    }
    bool is_whole = !framer->has_skipped_data;
    VEC_FREE(&framer->held);
    *framer = (struct perfetto_framer){0};
    return is_whole;
}

// Other protobuf files also start with a field 1, but have other types inside it.
static bool is_plausible(struct bytes packet, bool *says_something)
{
    struct wire_field field;
    while (wire_next(&packet, &field)) {
        if (!has_usual_type(field))
            return false;
        *says_something |= field.type == WIRE_BYTES || field.number == PACKET_SEQUENCE;
    }
    return true;
}

static bool starts_with_packets(struct bytes rest)
{
    bool says_something = false;
    for (int count = 0; rest.left; count++) {
        struct bytes packet;
        struct wire_field fields[1];
        enum frame_state state = take_frame(&rest, MAX_PACKET_BYTES, &packet);
        if (state == FRAME_BAD || !is_plausible(packet, &says_something) ||
            (state == FRAME_WHOLE && !WIRE_SPLIT(packet, fields)))
            return says_something && count >= CONVINCING_PACKETS;
        if (state == FRAME_CUT)
            return says_something || cut_field(packet).number;
    }
    return says_something;
}

bool perfetto_recognise(const void *head, size_t size)
{
    const uint8_t *bytes = head;
    size_t text = 0;
    while (text < size && is_text(bytes[text]))
        text++;
    // The line feed that ends a banner may be followed by a packet's tag and a length that looks like text.
    if (text < size && bytes[text] && memchr(bytes, PACKET_TAG, text) &&
        memmem(head, size, sync_marker, sizeof sync_marker - 1))
        return true;
    // A packet that is longer than the head may be all text, but for its length.
    char start[2 * MAX_HEADER_BYTES];
    bool is_binary =
        text < size || (size > 1 && bytes[1] >= 0x80 &&
                        !text_is_utf8(wire_text((struct bytes){head, size}, start, sizeof start)));
    return is_binary && starts_with_packets((struct bytes){head, size});
}

#include "common/perfetto/clocks.h"
#include "common/perfetto/decoder_parts.h"
#include "common/perfetto/ftrace.h"

enum {
    // Real ones have about ten.
    MAX_PACKET_FIELDS = 1024,

    FLAG_STATE_CLEARED = 1,
    FLAG_NEEDS_STATE = 2,
};

#define READER_ROW(number, reader) [number] = (reader),
static void (*const readers[])(const struct perfetto_packet *packet) = {PERFETTO_PACKET_KINDS(READER_ROW)};

// What any packet may say beside its body.
struct envelope {
    uint64_t time, flags;
    uint32_t sequence, clock, machine, kind, unread_kind;
    struct bytes defaults, supplement;
    bool has_interned_data;
};

static bool open_envelope(struct perfetto_packet *packet, struct envelope *envelope)
{
    struct bytes rest = packet->whole;
    struct wire_field field;
    for (int count = 0; count < MAX_PACKET_FIELDS && wire_next(&rest, &field); count++) {
        switch (field.number) {
        case PACKET_TIME:
            envelope->time = field.value;
            packet->has_time = true;
            break;
        case PACKET_SEQUENCE:
            envelope->sequence = field.value;
            break;
        case PACKET_INTERNED_DATA:
            envelope->has_interned_data = true;
            break;
        case PACKET_FLAGS:
            envelope->flags |= field.value;
            break;
        case PACKET_STATE_CLEARED:
            envelope->flags |= field.value ? FLAG_STATE_CLEARED : 0;
            break;
        case PACKET_FOLLOWS_LOSS:
            packet->follows_loss = field.value;
            break;
        case PACKET_CLOCK:
            envelope->clock = field.value;
            break;
        case PACKET_DEFAULTS:
            envelope->defaults = field.bytes;
            break;
        case PACKET_PID:
            packet->trusted_pid = field.value;
            break;
        case PACKET_UID:
            packet->has_uid = true;
            break;
        case PACKET_MACHINE:
            envelope->machine = field.value;
            break;
        case PACKET_SUPPLEMENT:
            envelope->supplement = field.bytes;
            break;
        default:
            if (field.type == WIRE_BYTES && field.number < COUNT_OF(readers) && readers[field.number]) {
                envelope->kind = field.number;
                packet->body = field.bytes;
            } else if (field.type == WIRE_BYTES) {
                envelope->unread_kind = field.number;
            }
        }
    }
    return rest.next && !rest.left;
}

static struct perfetto_sequence *sequence_of(struct perfetto_decoder *decoder, uint32_t id)
{
    struct perfetto_sequence *sequence = (struct perfetto_sequence *)map_get(&decoder->sequences, id);
    if (!sequence)
        map_put(&decoder->sequences, id,
                (uintptr_t)(sequence = NEW_WITH(struct perfetto_sequence, .id = id)));
    return sequence;
}

static void update_sequence(const struct perfetto_packet *packet, const struct envelope *envelope)
{
    static const struct perfetto_problem dropped = {"run",
                                                    "of packets went missing in mid-trace; raise size_kb or "
                                                    "lower file_write_period_ms in Perfetto's config",
                                                    true};
    struct perfetto_sequence *sequence = packet->sequence;
    // The service marks a sequence's first packet too, since it cannot know of earlier ones.
    if (packet->follows_loss && sequence->has_packets) {
        perfetto_count(packet->decoder, &dropped, 1);
        sequence->is_stale = true;
        sequence->losses++;
        ftrace_gaps_drop(packet->decoder, sequence);
    }
    sequence->is_stale |= sequence->has_packets && sequence->damages != packet->decoder->damages;
    sequence->damages = packet->decoder->damages;
    if (envelope->flags & FLAG_STATE_CLEARED) {
        perfetto_sequence_clear(sequence);
        sequence->has_state = true;
        sequence->is_stale = false;
    } else if (packet->follows_loss) {
        sequence->has_state = false;
    }
    if (envelope->defaults.next)
        perfetto_sequence_set_defaults(sequence, envelope->defaults);
    if (envelope->has_interned_data)
        WIRE_EACH (field, packet->whole)
            if (field.number == PACKET_INTERNED_DATA)
                perfetto_sequence_intern(sequence, field.bytes);
}

bool perfetto_read_packet(struct perfetto_decoder *decoder, struct bytes bytes)
{
    static const struct perfetto_problem without_state = {
        "packet", "had to be left out, for referring to earlier ones that were lost", true};
    static const struct perfetto_problem other_machine = {
        "packet", "had to be left out, for coming from another machine than the first", true};
    struct perfetto_packet packet = {decoder, .whole = bytes};
    struct envelope envelope = {0};
    if (!open_envelope(&packet, &envelope))
        return false;
    if (envelope.kind != PACKET_DEFLATED && envelope.kind != PACKET_ZSTD) {
        if (!decoder->summary.packets++)
            decoder->machine = envelope.machine;
        decoder->stamp = (struct perfetto_stamp){packet.has_uid, envelope.sequence != 0};
        if (envelope.machine != decoder->machine) {
            perfetto_count(decoder, &other_machine, 1);
            return true;
        }
    }
    if (!envelope.kind)
        perfetto_count_unread(decoder, envelope.unread_kind);
    packet.sequence = sequence_of(decoder, envelope.sequence);
    update_sequence(&packet, &envelope);
    uint32_t clock = envelope.clock ? envelope.clock : packet.sequence->default_clock;
    if (envelope.supplement.next && decoder->listener.supplement)
        decoder->listener.supplement(decoder->listener.context, envelope.supplement.next,
                                     envelope.supplement.left);
    else if (envelope.flags & FLAG_NEEDS_STATE && !packet.sequence->has_state)
        perfetto_count(decoder, &without_state, 1);
    else if (!envelope.kind && packet.has_time) // an incremental clock still moves
        perfetto_clock_convert(&packet, clock, envelope.time, &packet.time_ns);
    else if (envelope.kind && (!packet.has_time || readers[envelope.kind] == perfetto_read_clock_snapshot ||
                               perfetto_time(&packet, clock, envelope.time, &packet.time_ns)))
        readers[envelope.kind](&packet);
    packet.sequence->has_packets = true;
    return true;
}

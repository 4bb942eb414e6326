// What the reader of one kind of packet is given, and how it passes on what it finds. Adding a kind is a file
// here and a row in packet_kinds.h.
#pragma once

#include "common/perfetto/decoder.h"
#include "common/perfetto/packet_kinds.h"
#include "common/perfetto/sequence.h"

enum {
    // Longer names are cut, since reports repeat a text in each row.
    PERFETTO_MAX_TEXT_BYTES = 4096,
};

// Perfetto's BuiltinClock.
enum {
    PERFETTO_CLOCK_REALTIME = 1,
    PERFETTO_CLOCK_MONOTONIC = 3,
    PERFETTO_CLOCK_MONOTONIC_RAW = 5,
    PERFETTO_CLOCK_BOOTTIME = 6,
};

// Its bytes last only for the call.
struct perfetto_packet {
    struct perfetto_decoder *decoder;
    struct perfetto_sequence *sequence; // already has this packet's interned data and defaults
    struct bytes body;                  // the field that the reader is for
    struct bytes whole;
    uint64_t time_ns; // on the trace's clock
    bool has_time;
    bool follows_loss;    // packets of its sequence were dropped just before it
    bool has_uid;         // as all have that went through Perfetto's service
    uint32_t trusted_pid; // of its writer, or 0
};

#define PERFETTO_DECLARE_READER(number, reader) void reader(const struct perfetto_packet *packet);
PERFETTO_PACKET_KINDS(PERFETTO_DECLARE_READER)

// The trace's bounds grow to hold the event, unless it only describes a thread or a CPU.
void perfetto_emit(struct perfetto_decoder *decoder, const struct trace_event *event);

void perfetto_emit_sample(struct perfetto_decoder *decoder, uint64_t time_ns,
                          const struct perfetto_sample *sample);

void perfetto_emit_heap_dump(struct perfetto_decoder *decoder, const struct perfetto_heap_dump *dump);

void perfetto_count(struct perfetto_decoder *decoder, const struct perfetto_problem *problem, uint64_t count);

// For a message whose fields cannot be read.
void perfetto_count_damage(struct perfetto_decoder *decoder);

// For readers to fill in.
struct perfetto_summary *perfetto_summary(struct perfetto_decoder *decoder);

// Converts a time that is inside a packet's body. Returns false, having counted that, if nothing relates the
// clock to the trace's.
bool perfetto_time(const struct perfetto_packet *packet, uint32_t clock, uint64_t value, uint64_t *time_ns);

// A reader's state for the whole trace, zeroed at first.
void *perfetto_state(struct perfetto_decoder *decoder, const struct perfetto_state_kind *kind);

// The packets of one writer form a sequence. Later ones refer to data that earlier ones interned, until the
// writer says that it has cleared its state.
#pragma once

#include "common/base/map.h"
#include "common/base/vec.h"
#include "common/perfetto/wire.h"

struct perfetto_decoder;

// A constant in the file that owns the state, whose address identifies it. Either function may be NULL.
struct perfetto_state_kind {
    size_t size;
    // At the trace's end, before any state is released. Only for the state of a whole trace.
    void (*finish)(struct perfetto_decoder *decoder, void *state);
    void (*release)(void *state); // frees what it points to
};

struct perfetto_held_state {
    const struct perfetto_state_kind *kind;
    void *state;
};

typedef VEC(struct perfetto_held_state) perfetto_states;

// An entry of InternedData.
struct perfetto_interned {
    struct bytes message;
    const char *text; // its field 2, which is the string of those that have one; else empty
    uint64_t memo;    // for its reader to remember what it made of it; 0 at first
};

struct perfetto_interned_table {
    uint32_t field;
    struct map entries;
};

struct perfetto_sequence {
    uint32_t id;
    bool has_state;        // it was cleared, and nothing has been lost since
    bool has_packets;      // before the present one
    bool is_stale;         // packets were lost since it was cleared, so an id may now mean something else
    uint8_t ftrace_writer; // from 1, or 0 if it has had no bundle
    uint64_t damages;      // in the stream before its latest packet
    struct bytes defaults; // its TracePacketDefaults, or empty
    uint32_t default_clock;
    uint64_t losses; // how often packets were dropped after its first
    VEC(struct perfetto_interned_table) tables;
    perfetto_states states;
};

// `field` is of InternedData. NULL if there is no such entry. It lasts until the sequence is cleared.
struct perfetto_interned *perfetto_interned(const struct perfetto_sequence *sequence, uint32_t field,
                                            uint64_t iid);

// A reader's state for one sequence, zeroed at first and whenever the sequence is cleared.
void *perfetto_sequence_state(struct perfetto_sequence *sequence, const struct perfetto_state_kind *kind);

// For a packet that has a table of its own. `field` is that of InternedData with such entries.
void perfetto_sequence_intern_entry(struct perfetto_sequence *sequence, uint32_t field, struct bytes entry);

// The rest is for the packet loop.

void perfetto_sequence_intern(struct perfetto_sequence *sequence, struct bytes interned_data);
void perfetto_sequence_set_defaults(struct perfetto_sequence *sequence, struct bytes defaults);

// Frees all that it holds.
void perfetto_sequence_clear(struct perfetto_sequence *sequence);

void *perfetto_states_get(perfetto_states *states, const struct perfetto_state_kind *kind);
void perfetto_states_free(perfetto_states *states);

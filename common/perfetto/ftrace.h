// The kernel's events, which come in bundles of one CPU's. Perfetto reads the CPUs in turn, in rounds.
// ftrace_bundle.c puts a bundle in order, ftrace_events.c reads each event, and ftrace_gaps.c works out when
// events are missing.
#pragma once

#include "common/perfetto/session.h"

enum {
    FTRACE_MAX_CPUS = 1024,
    FTRACE_MAX_WRITERS = 16,
    FTRACE_NAME_SLOTS = 1 << 15,
};

struct ftrace_cpu {
    uint64_t latest_ns; // 0 until it has an event
    uint64_t round;     // of its latest bundle
    uint64_t breaks;    // how many there had been by then
    uint32_t running;   // compact events leave this out
    bool knows_running;
    bool is_overrun; // as a bundle without events said
};

// Bundles of any CPUs may be missing here.
struct ftrace_break {
    uint64_t start_ns, end_ns;
    uint64_t round; // in which bundles came again
    Perfd__GapCause cause;
    bool has_resumed, is_stated;
};

// Each of a config's ftrace data sources reads the CPUs for itself.
struct ftrace_writer {
    VEC(struct ftrace_cpu) cpus;
    uint32_t latest_cpu;
    uint64_t round;
    // The first is the trace's start, before which a ring may have lost bundles.
    struct ftrace_break first_break, latest_break;
    uint64_t breaks;
    bool takes_whole_pages; // even as it stops
};

struct ftrace {
    struct ftrace_writer writers[FTRACE_MAX_WRITERS];
    size_t writer_count;
    struct map coverage; // by CPU and kind of event, where there are several writers

    uint64_t boot_offset_ns; // from the kernel's trace clock, if that is another
    bool has_boot_offset;
    bool has_new_state_bits, has_first_wakeups, has_switches, has_wakeups;
    uint64_t names[FTRACE_NAME_SLOTS]; // a hash of the tid and name last passed on, by the tid's low bits
};

// One bundle as it is read.
struct ftrace_reading {
    const struct perfetto_packet *packet;
    const struct perfetto_session *session;
    struct ftrace *ftrace;
    struct ftrace_writer *writer;
    struct ftrace_cpu *cpu;
    int32_t cpu_number;
    bool has_old_state_bits; // as before Linux 4.14, unless the bits themselves show otherwise
    bool is_damaged;
    // Of the present event.
    uint64_t time_ns;
    uint32_t tid;
};

// A thread's name, hashed once for all the events that share it.
struct ftrace_name {
    struct bytes text;
    uint64_t hash;
};

struct ftrace_name ftrace_name_of(struct bytes text);

// `kind` is the field of FtraceEvent that holds the rest, and `flags` its common_flags.
void ftrace_read_event(struct ftrace_reading *reading, struct wire_field kind, struct wire_field flags);

void ftrace_switch(struct ftrace_reading *reading, uint64_t state, uint32_t next_tid, int32_t next_priority,
                   const struct ftrace_name *next_name);

void ftrace_wake(struct ftrace_reading *reading, Perfd__WakeKind kind, uint32_t tid,
                 const struct ftrace_name *name, struct wire_field flags);

// What a bundle says of the time before it.
struct ftrace_arrival {
    uint64_t first_ns;
    uint64_t previous_end_ns; // of its CPU's bundle before, if it says
    bool has_previous_end;
    bool follows_overrun; // of the kernel's buffer
};

// Comes before the bundle's events.
void ftrace_gaps_arrive(struct ftrace_reading *reading, struct ftrace_arrival arrival);

void ftrace_gap(struct perfetto_decoder *decoder, int32_t cpu, uint64_t start_ns, uint64_t end_ns,
                Perfd__GapCause cause);

// These say that bundles may be missing at this point of the stream: the sequence's, or any.
void ftrace_gaps_drop(struct perfetto_decoder *decoder, const struct perfetto_sequence *sequence);
void ftrace_gaps_damage(struct perfetto_decoder *decoder);

// Passes on each break after which bundles have come again.
void ftrace_gaps_settle(struct perfetto_decoder *decoder);

// Comes last, since a gap may reach either end of the trace.
void ftrace_finish(struct perfetto_decoder *decoder);

struct ftrace *ftrace_of(struct perfetto_decoder *decoder);

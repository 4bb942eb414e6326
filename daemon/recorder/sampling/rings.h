// A few rings for each CPU, read as one sequence in the order of time. Each kind of record has its own, so
// that a flood of samples cannot crowd the others out.
#pragma once

#include "daemon/platform/perf/perf_ring.h"
#include "daemon/recorder/channel/notes.h"

// Of records with the same time, those of an earlier kind come first.
enum ring_kind {
    RING_SAMPLES,
    RING_SWITCHES, // small records that make sense only as a whole sequence
    RING_TASKS,    // mappings, forks and names
    RING_KINDS,
};

struct ring {
    struct perf_ring *kernel;
    int cpu;
    size_t cpu_index; // among the CPUs that have rings
    enum ring_kind kind;
    bool may_hide_loss;
    uint64_t read_until_ns;  // the time of the last record taken from it
    uint64_t recent_records; // taken since placement.c last judged
};

// By CPU, and then by kind.
typedef VEC(struct ring) ring_list;

// `kinds` has a bit for each kind that is needed. The sizes of the others follow from that of the sample
// rings. If all that is more than may be locked, they are made smaller, with a note.
bool rings_open(ring_list *rings, unsigned kinds, size_t sample_ring_size, note_list *notes,
                struct error *error);

void rings_close(ring_list *rings);

static inline size_t rings_cpu_count(const ring_list *rings)
{
    return rings->count ? rings->items[rings->count - 1].cpu_index + 1 : 0;
}

// `kind` must be one of those that were opened.
const struct ring *rings_find(const ring_list *rings, size_t cpu_index, enum ring_kind kind);

// Visits every record from before `until_ns`. With a time that has passed, whatever a record depends on is in
// some ring already, and so is visited first. A ring of switches has its LOST record visited where the loss
// began, and not where it ended, so that no record is taken to follow another that it did not.
void rings_drain(ring_list *rings, uint64_t until_ns,
                 void (*visit)(const struct ring *ring, const struct perf_event_header *record,
                               void *context),
                 void *context);

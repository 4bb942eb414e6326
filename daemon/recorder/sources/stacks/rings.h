// Two rings for each CPU, read as one sequence in the order of time. Samples have one; records of mappings,
// forks and names have the other, so that a flood of samples cannot crowd them out.
#pragma once

#include "daemon/platform/perf_ring.h"
#include "daemon/recorder/notes.h"

struct ring {
    struct perf_ring *kernel;
    int cpu;
    size_t cpu_index; // among the CPUs that have rings
    bool for_samples;
    uint64_t read_until_ns; // the time of the last record taken from it
};

// For each CPU, its ring of samples and then its ring of task records.
typedef VEC(struct ring) ring_list;

// If sample rings of this size are more than may be locked, they are made smaller, with a note.
bool rings_open(ring_list *rings, size_t sample_ring_size, note_list *notes, struct error *error);

void rings_close(ring_list *rings);

static inline size_t rings_cpu_count(const ring_list *rings)
{
    return rings->count / 2;
}

static inline struct ring *rings_find(const ring_list *rings, size_t cpu_index, bool for_samples)
{
    return &rings->items[cpu_index * 2 + !for_samples];
}

// Visits every record from before `until_ns`. With a time that has passed, whatever a record depends on is in
// some ring already, and so is visited first.
void rings_drain(ring_list *rings, uint64_t until_ns,
                 void (*visit)(const struct ring *ring, const struct perf_event_header *record,
                               void *context),
                 void *context);

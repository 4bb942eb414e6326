// What a ring needs on disk of each chunk, and how soon. Most of the scheduler's events are about other
// processes, and writing them all day would wear out a phone's flash. So the daemon keeps those in memory,
// and stores a copy of the chunk without them.
#pragma once

#include "daemon/recorder/channel/recorder.pb-c.h"
#include "daemon/recorder/stream/batch.h"

struct crash_copier;

// `config` must outlive it.
struct crash_copier *crash_copier_new(const Perfd__RecorderConfig *config);

struct crash_copy {
    bool differs;               // from the chunk, by having these rows in place of its own
    struct trace_columns trace; // the caller frees them
    bool is_urgent;             // the target did something, which a power cut must not lose
};

// Batches must come in order, before their times become differences. The sources are the recorder's. Unless
// another recorder has the target's own switches, the copy takes them from the scheduler's.
struct crash_copy crash_copier_take(struct crash_copier *copier, const struct batch *batch, source_set own,
                                    bool has_own_switches);

// Accepts NULL.
void crash_copier_free(struct crash_copier *copier);

// The tracks that track events are written on. Any writer may describe one, and it then holds for the whole
// trace.
#pragma once

#include "common/perfetto/packet.h"

struct perfetto_track {
    uint64_t uuid;
    const char *name;                        // may be empty; lasts until the next packet
    uint32_t pid, tid;                       // its own or its nearest ancestor's, or 0
    bool is_thread;                          // the thread's own, and not one under it
    bool is_incremental, counts_thread_cost; // the second is a counter that only annotates slices
    int64_t multiplier;
};

// What older writers say once for a sequence, in the place of tracks and clocks.
struct perfetto_legacy_thread {
    uint32_t pid, tid;
    uint64_t time_us;
};

// Returns false if it or an ancestor has not been described, but still fills in what is known.
bool perfetto_find_track(struct perfetto_decoder *decoder, uint64_t uuid, struct perfetto_track *track);

struct perfetto_legacy_thread *perfetto_legacy_thread(struct perfetto_sequence *sequence);

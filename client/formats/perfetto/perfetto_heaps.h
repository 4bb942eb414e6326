// Turns heapprofd's dumps into the events `allocated` and `retained`. A sample is a sampled allocation. Its
// time is that of the dump that told of it, and it has no thread.
#pragma once

#include "client/formats/perfetto/perfetto_stacks.h"
#include "common/perfetto/heap_profile.h"

// It starts zeroed, but for the first two.
struct perfetto_heaps {
    struct builder *builder;
    struct perfetto_stacks *stacks;
    struct key_table heap_ids;
    VEC(struct dumped_heap) heaps;
    VEC(struct allocations) allocations;
    uint64_t without_stack;
    uint64_t interval, lightest_sample; // in bytes
    bool shows_growth;                  // it has dumps enough for the profile to get blocks
};

void perfetto_heaps_add(struct perfetto_heaps *heaps, const struct perfetto_heap_dump *dump);

// Gives them to the builder, and frees all but the first two members. `process_names` is by pid.
void perfetto_heaps_finish(struct perfetto_heaps *heaps, const struct map *process_names);

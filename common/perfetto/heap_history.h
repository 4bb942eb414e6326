// heapprofd's dumps give each stack's totals. This tells what a dump adds to the one before, and keeps only
// that one.
#pragma once

#include "common/perfetto/heap_profile.h"

// Of one heap of one process. A zeroed one has seen no dump.
struct heap_history {
    VEC(struct perfetto_heap_row) rows;
    struct map places; // by the stack's id, plus 1
};

// The row, less what the last dump had of its stack.
struct perfetto_heap_row heap_history_since(const struct heap_history *history, struct perfetto_heap_row row);

// Makes it the last dump.
void heap_history_advance(struct heap_history *history, const struct perfetto_heap_dump *dump);

// Leaves it as if zeroed.
void heap_history_free(struct heap_history *history);

// The weight of one of `count` samples that add up to `bytes` exactly.
static inline uint64_t heap_sample_weight(uint64_t bytes, uint64_t count, uint64_t place)
{
    return bytes / count + (place < bytes % count);
}

// Pairs a heap's sampled allocations with their frees. That gives the profile its blocks, and the event
// `retained`.
#pragma once

#include "client/load/builder.h"

struct heap_sample {
    struct sample sample;
    Perfd__HeapEvent kind;
    uint32_t pid;
    uint64_t address, size; // 0 unless it is a single allocation
};

// Set the first member, and zero the rest.
struct heap_builder {
    struct builder *builder;
    VEC(struct heap_change) changes;
    bool has_retained;
    uint32_t retained; // its event
};

// Sets `id` to the event of such samples, and adds to `events` all that they will count for. Returns false if
// there would be too many.
bool heap_builder_add_event(struct heap_builder *heap, struct profile_event event, Perfd__HeapEvent kind,
                            uint32_t *id, event_set *events);

// Says that `retained` lacks the Java heap. heap_builder_add_event does so itself.
void heap_builder_note_java(struct heap_builder *heap);

// These come in any order. Without an event, the samples only make blocks.
void heap_builder_add_sample(struct heap_builder *heap, struct heap_sample sample);
void heap_builder_add_free(struct heap_builder *heap, const struct trace_event *event);

// After the losses, and before the names are settled.
void heap_builder_finish(struct heap_builder *heap);

void heap_builder_free(struct heap_builder *heap);

// One segment's libraries, frames, stacks and threads, so that a sample becomes a few small numbers. Whatever
// is new goes into the batch that first uses it. A zeroed one is empty.
#pragma once

#include "common/base/map.h"
#include "daemon/recorder/stream/batch.h"
#include "daemon/recorder/tasks/tasks.h"

struct frame {
    struct binary *binary;
    uint64_t address;
};

struct dictionary_library {
    struct binary *binary; // a reference, so that its address stays its own
    struct map frames;     // by address
};

struct numbered_frame {
    struct frame frame;
    uint32_t stack; // that ends in it
};

struct dictionary {
    struct map library_numbers; // by binary
    VEC(struct dictionary_library) libraries;
    // A stack's key is its caller and its frame. New stacks come in chains, each on top of the one before, so
    // only the first of a chain is in the map.
    VEC(uint64_t) keys; // by number, from 1
    struct map stacks;
    uint32_t frame_count, thread_count;
    // The last stack, outermost first. The next one usually shares most of it.
    VEC(struct numbered_frame) recent;
};

// `frames` are innermost first, and at least one.
uint32_t dictionary_stack(struct dictionary *dictionary, struct batch *batch, const struct frame *frames,
                          size_t count);

uint32_t dictionary_thread(struct dictionary *dictionary, struct batch *batch, struct thread *thread);

// Whether it is time for a new segment, to bound the recorder's memory.
bool dictionary_is_full(const struct dictionary *dictionary);

void dictionary_clear(struct dictionary *dictionary);

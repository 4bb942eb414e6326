// The frames of the walk in hand. Each address becomes a place in a binary, by its thread's mappings.
#pragma once

#include "common/unwind/cursor.h"
#include "daemon/recorder/sampling/events.h"
#include "daemon/recorder/stream/dictionary.h"

enum {
    MAX_FRAMES = 1024
};

struct frame_list {
    const struct loader *loader;
    struct binary *unmapped;
    struct thread *thread;
    uint64_t time;
    bool waiting; // for the loader
    size_t count;
    struct frame items[MAX_FRAMES]; // innermost first
    uint64_t stack_pointers[MAX_FRAMES];
};

static inline void frame_list_begin(struct frame_list *list, struct thread *thread, uint64_t time)
{
    list->thread = thread;
    list->time = time;
    list->waiting = false;
    list->count = 0;
}

// Puts the cursor at the sample's first user frame.
static inline void frame_list_place_cursor(const struct frame_list *list, const struct perf_sample *sample,
                                           struct unwind_cursor *cursor)
{
    const struct arch *arch =
        arch_read_perf_registers(NATIVE_ARCH, sample->is_32_bit, sample->registers, cursor->registers);
    unwind_begin(cursor, arch, sample->stack, sample->stack_size);
    const struct address_space *space = &list->thread->process->space;
    if (space->mappings.count)
        unwind_limit_code(cursor, space->mappings.items[space->mappings.count - 1].end);
}

// Returns the frame's rule, or NULL if no frame was added: its file is being loaded, or the address is a
// caller's that is not code.
const struct unwind_rule *frame_list_add(struct frame_list *list, uint64_t address, bool is_innermost);

// Hooks for a walk whose context begins with a frame_list.
void frame_list_add_dex(void *list, uint64_t dex_pc);
bool frame_list_share_mapping(void *list, uint64_t address, uint64_t other);

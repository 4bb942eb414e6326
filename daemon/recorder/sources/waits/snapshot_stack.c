#include "daemon/recorder/sources/waits/waits.h"

#include <string.h>

#define END(name) PERFD__STACK_END__STACK_END_##name

enum {
    MAX_RETURN_ADDRESSES = 12,
    // How far above a saved return address its frame is taken to end, at most.
    MAX_FRAME_BYTES = 1024,
    // For a register that is unknown: no code and no stack is here, and unlike 0 it does not end a stack.
    NOWHERE = 16,
};

// Places among the registers of a perf sample.
struct layout {
    uint8_t sp, pc, frame_pointer, link;
};

// Where a walk starts. If that is in a caller, the snapshot's own pc is a frame before it.
struct guess {
    uint64_t pc, frame_pointer;
    size_t depth; // bytes from the snapshot's sp to this one
};

static const struct arch *arch_of(const struct thread_snapshot *snapshot)
{
    const struct arch *kernel = NATIVE_ARCH;
    return !snapshot->is_32_bit ? kernel : kernel == &arch_x86_64 ? &arch_x86 : &arch_arm;
}

static struct layout layout_of(const struct thread_snapshot *snapshot)
{
    if (arch_is_x86(arch_of(snapshot)))
        return (struct layout){.sp = 7, .pc = 8, .frame_pointer = 6, .link = NO_REGISTER};
    // r7 is the frame pointer of Thumb code.
    return snapshot->is_32_bit
               ? (struct layout){.sp = 13, .pc = NATIVE_ARCH->pc, .frame_pointer = 7, .link = 14}
               : (struct layout){.sp = 31, .pc = 32, .frame_pointer = 29, .link = 30};
}

static bool walk(struct pipeline *pipeline, const struct thread_snapshot *snapshot, struct guess guess,
                 struct stream_sample *result)
{
    struct layout layout = layout_of(snapshot);
    uint64_t registers[MAX_REGISTERS] = {0};
    registers[layout.sp] = snapshot->sp + guess.depth;
    registers[layout.pc] = guess.pc;
    registers[layout.frame_pointer] = guess.frame_pointer;
    if (layout.link != NO_REGISTER)
        registers[layout.link] = NOWHERE;

    const uint64_t innermost[] = {PERF_CONTEXT_USER, snapshot->pc};
    struct perf_sample sample = {
        .ip = snapshot->pc,
        .chain = innermost,
        .chain_length = guess.depth || !snapshot->stack_size ? COUNT_OF(innermost) : 0,
        .registers = snapshot->stack_size ? registers : NULL,
        .register_count = MAX_REGISTERS,
        .is_32_bit = snapshot->is_32_bit,
        .stack = snapshot->stack + guess.depth,
        .stack_size = snapshot->stack_size - guess.depth,
        .stack_fills_copy = snapshot->stack_fills_copy,
    };
    return pipeline_walk(pipeline, &sample, result);
}

struct search {
    struct pipeline *pipeline;
    const struct thread_snapshot *snapshot;
    struct stream_sample *result;
    struct guess best;
    size_t best_count; // of frames; 0 until a guess has worked
    bool must_wait;
};

static void try_guess(struct search *search, struct guess guess)
{
    const struct stream_sample *result = search->result;
    if (!walk(search->pipeline, search->snapshot, guess, search->result)) {
        search->must_wait = true;
    } else if (result->end <= END(INFERRED) && result->frame_count > search->best_count) {
        search->best = guess;
        search->best_count = result->frame_count;
    }
}

static uint64_t word_at(const struct thread_snapshot *snapshot, size_t offset, size_t size)
{
    uint64_t word = 0;
    memcpy(&word, snapshot->stack + offset, size);
    return word;
}

// A frame pointer points at the word below a return address. On ARM the walk starts in the caller, whose
// stack pointer may be any way further up.
static void try_return_addresses(struct search *search)
{
    const struct thread_snapshot *snapshot = search->snapshot;
    const struct arch *arch = arch_of(snapshot);
    struct address_space *space = &search->result->thread->process->space;
    size_t word = arch->word_size, alignment = 2 * word, tried = 0;
    for (size_t slot = 0;
         slot + word <= snapshot->stack_size && tried < MAX_RETURN_ADDRESSES && !search->must_wait;
         slot += word) {
        uint64_t address = word_at(snapshot, slot, word) & arch->code_mask;
        if (!address_space_find(space, address))
            continue;
        tried++;
        if (arch_is_x86(arch)) {
            try_guess(search, (struct guess){snapshot->pc, snapshot->sp + slot - word, 0});
            continue;
        }
        uint64_t frame_pointer = slot ? word_at(snapshot, slot - word, word) : NOWHERE;
        for (size_t depth = slot + word; depth < MIN(slot + MAX_FRAME_BYTES, snapshot->stack_size);
             depth += word)
            if ((snapshot->sp + depth) % alignment == 0)
                try_guess(search, (struct guess){address - 1, frame_pointer, depth});
    }
}

bool snapshot_stack_walk(struct pipeline *pipeline, const struct thread_snapshot *snapshot,
                         struct stream_sample *result)
{
    struct search search = {pipeline, snapshot, result, .best = {snapshot->pc, NOWHERE, 0}};
    if (!walk(pipeline, snapshot, search.best, result))
        return false;
    if (result->end <= END(NOT_RECORDED))
        return true;

    try_return_addresses(&search);
    if (search.must_wait || !walk(pipeline, snapshot, search.best, result))
        return false;
    if (search.best_count)
        result->end = END(INFERRED);
    return true;
}

#include "daemon/recorder/sources/waits/sighted_stack.h"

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

// Where a walk starts. If that is in a caller, the sighting's own pc is a frame before it.
struct guess {
    uint64_t pc, frame_pointer;
    size_t depth; // bytes from the sighting's sp to this one
};

static const struct arch *arch_of(const struct sighting *sighting)
{
    const struct arch *kernel = NATIVE_ARCH;
    return !sighting->is_32_bit ? kernel : kernel == &arch_x86_64 ? &arch_x86 : &arch_arm;
}

static struct layout layout_of(const struct sighting *sighting)
{
    if (arch_is_x86(arch_of(sighting)))
        return (struct layout){.sp = 7, .pc = 8, .frame_pointer = 6, .link = NO_REGISTER};
    // r7 is the frame pointer of Thumb code.
    return sighting->is_32_bit
               ? (struct layout){.sp = 13, .pc = NATIVE_ARCH->pc, .frame_pointer = 7, .link = 14}
               : (struct layout){.sp = 31, .pc = 32, .frame_pointer = 29, .link = 30};
}

static bool walk(struct pipeline *pipeline, const struct sighting *sighting, struct guess guess,
                 struct stream_sample *result)
{
    struct layout layout = layout_of(sighting);
    uint64_t registers[MAX_REGISTERS] = {0};
    registers[layout.sp] = sighting->sp + guess.depth;
    registers[layout.pc] = guess.pc;
    registers[layout.frame_pointer] = guess.frame_pointer;
    if (layout.link != NO_REGISTER)
        registers[layout.link] = NOWHERE;

    const uint64_t innermost[] = {PERF_CONTEXT_USER, sighting->pc};
    struct perf_sample sample = {
        .ip = sighting->pc,
        .chain = innermost,
        .chain_length = guess.depth || !sighting->stack_size ? COUNT_OF(innermost) : 0,
        .registers = sighting->stack_size ? registers : NULL,
        .register_count = MAX_REGISTERS,
        .is_32_bit = sighting->is_32_bit,
        .stack = sighting->stack + guess.depth,
        .stack_size = sighting->stack_size - guess.depth,
        .stack_fills_copy = sighting->stack_fills_copy,
    };
    return pipeline_walk(pipeline, &sample, result);
}

struct search {
    struct pipeline *pipeline;
    const struct sighting *sighting;
    struct stream_sample *result;
    struct guess best;
    size_t best_count; // of frames; 0 until a guess has worked
    bool must_wait;
};

static void try_guess(struct search *search, struct guess guess)
{
    const struct stream_sample *result = search->result;
    if (!walk(search->pipeline, search->sighting, guess, search->result)) {
        search->must_wait = true;
    } else if (result->end <= END(INFERRED) && result->frame_count > search->best_count) {
        search->best = guess;
        search->best_count = result->frame_count;
    }
}

static uint64_t word_at(const struct sighting *sighting, size_t offset, size_t size)
{
    uint64_t word = 0;
    memcpy(&word, sighting->stack + offset, size);
    return word;
}

// A frame pointer points at the word below a return address. On ARM the walk starts in the caller, whose
// stack pointer may be any way further up.
static void try_return_addresses(struct search *search)
{
    const struct sighting *sighting = search->sighting;
    const struct arch *arch = arch_of(sighting);
    struct address_space *space = &search->result->thread->process->space;
    size_t word = arch->word_size, alignment = 2 * word, tried = 0;
    for (size_t slot = 0;
         slot + word <= sighting->stack_size && tried < MAX_RETURN_ADDRESSES && !search->must_wait;
         slot += word) {
        uint64_t address = word_at(sighting, slot, word) & arch->code_mask;
        if (!address_space_find(space, address))
            continue;
        tried++;
        if (arch_is_x86(arch)) {
            try_guess(search, (struct guess){sighting->pc, sighting->sp + slot - word, 0});
            continue;
        }
        uint64_t frame_pointer = slot ? word_at(sighting, slot - word, word) : NOWHERE;
        for (size_t depth = slot + word; depth < MIN(slot + MAX_FRAME_BYTES, sighting->stack_size);
             depth += word)
            if ((sighting->sp + depth) % alignment == 0)
                try_guess(search, (struct guess){address - 1, frame_pointer, depth});
    }
}

bool sighted_stack_walk(struct pipeline *pipeline, const struct sighting *sighting,
                        struct stream_sample *result)
{
    struct search search = {pipeline, sighting, result, .best = {sighting->pc, NOWHERE, 0}};
    if (!walk(pipeline, sighting, search.best, result))
        return false;
    if (result->end <= END(NOT_RECORDED))
        return true;

    try_return_addresses(&search);
    if (search.must_wait || !walk(pipeline, sighting, search.best, result))
        return false;
    if (search.best_count)
        result->end = END(INFERRED);
    return true;
}

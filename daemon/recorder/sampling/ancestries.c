#include "daemon/recorder/sampling/ancestries.h"

enum {
    // About 5 MB, for all threads together.
    MAX_KNOWN_FRAMES = 1 << 16,
};

struct known_frame {
    struct steadiness callers, call;
};

struct ancestries {
    struct map numbers; // by a hash of thread, function and place; from 1
    VEC(struct known_frame) frames;
    struct map functions; // a hash of each, by a hash of binary and address
};

struct ancestries *ancestries_new(void)
{
    return NEW(struct ancestries);
}

static void forget_frames(struct ancestries *ancestries)
{
    map_free(&ancestries->numbers);
    VEC_FREE(&ancestries->frames);
}

void ancestries_free(struct ancestries *ancestries)
{
    if (!ancestries)
        return;
    forget_frames(ancestries);
    map_free(&ancestries->functions);
    free(ancestries);
}

void ancestries_trim(struct ancestries *ancestries)
{
    map_free(&ancestries->functions);
    if (ancestries->frames.count > MAX_KNOWN_FRAMES / 4 * 3)
        forget_frames(ancestries);
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15U + value;
    return (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9U;
}

static uintptr_t function_of(struct ancestries *ancestries, struct frame frame)
{
    uint64_t key = mix((uintptr_t)frame.binary, frame.address);
    uintptr_t function = map_get(&ancestries->functions, key);
    if (!function) {
        uint64_t hash = mix((uintptr_t)frame.binary, frame_function_start(frame));
        map_put(&ancestries->functions, key, function = (hash ^ hash >> 32) | 1);
    }
    return function;
}

static uint32_t number_of(struct ancestries *ancestries, uint64_t key)
{
    uint32_t number = map_get(&ancestries->numbers, key);
    if (number || ancestries->frames.count == MAX_KNOWN_FRAMES)
        return number;
    VEC_PUSH(&ancestries->frames, (struct known_frame){0});
    map_put(&ancestries->numbers, key, ancestries->frames.count);
    return ancestries->frames.count;
}

void ancestries_learn(struct ancestries *ancestries, uint64_t thread, const struct deep_stack *stack,
                      size_t first, struct moment moment, struct ancestry_claim *claims)
{
    uint64_t callers = 0, call = 0;
    for (size_t i = stack->count; i-- > first;) {
        uint64_t frame = mix(function_of(ancestries, stack->frames[i]), stack->stack_pointers[i]);
        struct ancestry_claim *claim = &claims[i - first];
        *claim = (struct ancestry_claim){.frame = number_of(ancestries, mix(thread, frame))};
        if (claim->frame) {
            struct known_frame *known = &ancestries->frames.items[claim->frame - 1];
            claim->callers = steadiness_add(&known->callers, callers, moment);
            claim->call = steadiness_add(&known->call, call, moment);
        }
        callers = mix(callers, frame);
        call = stack->frames[i].address;
    }
}

bool ancestries_confirm_callers(const struct ancestries *ancestries, const struct ancestry_claim *claims,
                                size_t count, bool is_corroborated)
{
    // A frame that was seldom seen inherits the doubts about those further out.
    for (size_t i = 0; i < count; i++)
        if (!claims[i].frame || !steadiness_confirms(&ancestries->frames.items[claims[i].frame - 1].callers,
                                                     claims[i].callers, is_corroborated))
            return false;
    return true;
}

bool ancestries_confirm_call(const struct ancestries *ancestries, struct ancestry_claim claim)
{
    return claim.frame &&
           steadiness_confirms(&ancestries->frames.items[claim.frame - 1].call, claim.call, true);
}

// What threads have shown of the callers of each frame, where a frame is a function at one place in one
// thread's stack. Two callers whose frames are equally large leave the very same bytes further in, so nothing
// in a cut stack proves whose it is. Only how its last frame's callers behave over time can.
#pragma once

#include "daemon/recorder/sampling/deep_walk.h"
#include "daemon/recorder/sampling/steadiness.h"

struct ancestries;

// What one stack said of one frame.
struct ancestry_claim {
    uint32_t frame;      // its number here, or 0 if there was no room
    struct look callers; // all their functions and places
    struct look call;    // the address in the direct caller
};

struct ancestries *ancestries_new(void);

// Accepts NULL.
void ancestries_free(struct ancestries *ancestries);

// Learns from the frames of `stack` from `first` outwards, and fills in a claim for each of them. `thread` is
// any number that is that thread's alone.
void ancestries_learn(struct ancestries *ancestries, uint64_t thread, const struct deep_stack *stack,
                      size_t first, struct moment moment, struct ancestry_claim *claims);

// Whether the first of a stack's claimed frames had those callers at the sample, by all that has been learnt
// since as well. `is_corroborated` is as for steadiness_confirms.
bool ancestries_confirm_callers(const struct ancestries *ancestries, const struct ancestry_claim *claims,
                                size_t count, bool is_corroborated);

// Whether a frame was also called from the claimed address.
bool ancestries_confirm_call(const struct ancestries *ancestries, struct ancestry_claim claim);

// Call it now and then, when no claim is left to confirm. It bounds the memory.
void ancestries_trim(struct ancestries *ancestries);

// The outer frames of the last stack that was unwound. Most of a stack is as it was a sample ago, and
// checking that takes two words a frame, where unwinding takes a mapping, a rule and all the saved registers.
//
// It is exact, not a guess. It keeps only frames whose callers follow from the stack pointer, the frame
// pointer and words on the stack, and it compares all of those. A zeroed one is empty.
#pragma once

#include "common/unwind/cursor.h"
#include "daemon/recorder/stream/dictionary.h"

struct footprint {
    struct frame frame;
    uint64_t pc, sp, frame_pointer;
    // Where this frame saved its caller's, in words from the caller's stack pointer; 0 if it did not.
    int16_t return_slot, frame_pointer_slot;
    bool repeatable;
};

struct trail {
    const struct process *process;
    VEC(struct footprint) kept;  // outermost first
    VEC(struct footprint) fresh; // of the walk in hand, innermost first
    size_t candidates;           // those of `kept` that this walk may yet join
};

void trail_begin(struct trail *trail, const struct process *process);

// If the rest of the stack, from the cursor's frame outwards, is that of the trail, returns how many frames
// that is: the first so many of `kept`. Otherwise 0.
size_t trail_join(struct trail *trail, const struct unwind_cursor *cursor);

// Notes a frame, before the step from it.
void trail_add(struct trail *trail, const struct unwind_cursor *cursor, const struct unwind_rule *rule,
               struct frame frame);

// After a walk that reached the outermost frame, by itself or by joining `joined` frames.
void trail_end(struct trail *trail, size_t joined);

// Call it whenever a mapping may have changed.
void trail_forget(struct trail *trail);

void trail_free(struct trail *trail);

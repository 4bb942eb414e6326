// The outer frames of the last stack that was unwound. Most of a stack is as it was a sample ago, and
// checking that takes two words a frame, where unwinding takes a mapping, a rule and all the saved registers.
//
// It is exact, not a guess. It keeps only frames whose callers follow from the stack pointer, the frame
// pointer and words on the stack, and it compares all of those. A zeroed one is empty.
#pragma once

#include "common/unwind/cursor.h"
#include "daemon/recorder/stream/dictionary.h"

struct cached_frame {
    struct frame frame;
    uint64_t pc, sp, frame_pointer;
    // Where this frame saved its caller's, in words from the caller's stack pointer; 0 if it did not.
    int16_t return_slot, frame_pointer_slot;
    bool repeatable;
};

struct walk_cache {
    const struct process *process;
    VEC(struct cached_frame) kept;  // outermost first
    VEC(struct cached_frame) fresh; // of the walk in hand, innermost first
    size_t candidates;              // those of `kept` that this walk may yet join
};

void walk_cache_begin(struct walk_cache *cache, const struct process *process);

// If the rest of the stack, from the cursor's frame outwards, is that of the cache, returns how many frames
// that is: the first so many of `kept`. Otherwise 0.
size_t walk_cache_join(struct walk_cache *cache, const struct unwind_cursor *cursor);

// Notes a frame, before the step from it.
void walk_cache_add(struct walk_cache *cache, const struct unwind_cursor *cursor,
                    const struct unwind_rule *rule, struct frame frame);

// After a walk that reached the outermost frame, by itself or by joining `joined` frames.
void walk_cache_end(struct walk_cache *cache, size_t joined);

// Call it whenever a mapping may have changed.
void walk_cache_forget(struct walk_cache *cache);

void walk_cache_free(struct walk_cache *cache);

// A second, slower walk, for threads whose stacks outgrow the kernel's copy. Where the copy ends, it goes on
// in the thread's memory. That is as it is now, not as it was at the sample, so the caller must judge whether
// the outer frames can be believed.
#pragma once

#include "daemon/recorder/stream/stream.h"

enum {
    // How much is read past the last frame of the copy.
    MAX_STACK_READ = 2 << 20
};

struct deep_walker;

// A stack that reaches its thread's first function.
struct deep_stack {
    const struct frame *frames;     // innermost first
    const uint64_t *stack_pointers; // of each; 0 for the kernel's
    size_t count;
    size_t copied;    // so many of the frames come from the sample
    uint64_t read_ns; // when the others had been read
    // Memory still had the copy's outermost frames, with all the registers that they had saved.
    bool overlap_is_unchanged;
};

// `loader` must outlive it.
struct deep_walker *deep_walker_new(const struct loader *loader);

// Accepts NULL.
void deep_walker_free(struct deep_walker *walker);

// Whether the walk stopped only for lack of what the copy does not have.
bool deep_walk_can_help(const struct perf_sample *sample, const struct stream_sample *walked);

// `walked` is the sample's first walk. The result lasts until the next call. Returns false if memory cannot
// be read, no longer has the frame at which the copy ended, or does not lead to the thread's first function.
bool deep_walk(struct deep_walker *walker, const struct perf_sample *sample,
               const struct stream_sample *walked, struct deep_stack *result);

// The start of the frame's function, or the frame's own address if its file does not say.
uint64_t frame_function_start(struct frame frame);

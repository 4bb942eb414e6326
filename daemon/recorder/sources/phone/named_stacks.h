// Turns the stacks that traced_perf has unwound and named into a stream's frames. A zeroed one is empty.
#pragma once

#include "common/perfetto/samples.h"
#include "daemon/recorder/stream/dictionary.h"

struct named_stack {
    size_t count, kernel_count; // the kernel's frames come first
    Perfd__StackEnd end;
    struct frame frames[]; // innermost first
};

struct named_stacks {
    VEC(struct binary *) binaries;
    VEC(struct frame) frames;
    VEC(struct named_stack *) stacks;
    perfetto_frame_list listed;
};

// It lasts as long as `stacks`. NULL if the sample has no frames, or some were lost.
const struct named_stack *named_stacks_take(struct named_stacks *stacks,
                                            const struct perfetto_sample *sample);

// Empty if it has none.
const char *named_stack_function(const struct named_stack *stack, size_t place);

void named_stacks_free(struct named_stacks *stacks);

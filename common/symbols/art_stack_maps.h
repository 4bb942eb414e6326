// Which methods ART's JIT inlined into a method. Its lists for debuggers do not say, but it keeps a stack map
// for each place where a thread can stop, which is mostly a call. Other instructions have none, so a method
// that was inlined and makes no call may leave no trace. Reads the layouts of Android 10 and 11.
#pragma once

#include "common/symbols/art_descriptor.h"

// A stop in inlined code: the offsets of the instruction, and the first of its calls.
struct art_stop {
    uint32_t start, end, call;
};

struct art_inlined_call {
    uint64_t method; // the address of an ArtMethod
    bool is_last;
};

// A zeroed one is empty.
struct art_stack_maps {
    VEC(struct art_stop) stops;
    VEC(struct art_inlined_call) calls; // in chains, each from its outermost
};

// Whether the words before `code` say that it is not a method of that size.
bool art_code_is_replaced(const struct memory_reader *memory, uint64_t code, uint32_t size);

// Of the compiled method at `code`, in a process whose lists have that version. It is empty if what is there
// has another layout.
struct art_stack_maps art_stack_maps_read(const struct art_descriptor *process, unsigned version,
                                          uint64_t code, uint32_t size);

// NULL if there is no stop in inlined code at that offset.
const struct art_stop *art_stack_maps_find(const struct art_stack_maps *maps, uint32_t offset);

void art_stack_maps_free(struct art_stack_maps *maps);

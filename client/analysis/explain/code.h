// What a stack means to the person who wrote the program: which of their functions it is in, and what it
// waits for there.
#pragma once

#include "client/model/profile.h"

// Bits: what the functions that the program called say of a wait.
enum wait_clue {
    CLUE_LOCK = 1 << 0,
    CLUE_DISK = 1 << 1,
    CLUE_SLEEP = 1 << 2,
    CLUE_BINDER = 1 << 3,
    CLUE_POLL = 1 << 4,
    CLUE_PREEMPTED = 1 << 5,
};

struct stack_meaning {
    // The innermost function that is not the kernel's, the runtime's or the framework's. Failing that, the
    // innermost of the framework's, then of the runtime's. NOBODY for the empty stack.
    uint32_t function;
    uint32_t call; // the function that it had called, or NOBODY
    uint8_t layer, clues;
    bool is_own; // the function is the program's
};

// One for each of the profile's stacks. The caller frees it.
struct stack_meaning *code_read_stacks(const struct profile *profile);

// A place in a copy of a stack, and the step from one frame to its caller. walk.h has the loop around it.
#pragma once

#include <string.h>

#include "common/unwind/rule.h"

struct unwind_cursor {
    uint64_t registers[MAX_REGISTERS];
    const struct arch *arch;
    uint64_t code_mask;
    const uint8_t *stack;
    uint64_t stack_start, stack_size;
    // The pc is where the thread stopped, not a return address: in the first frame, and after a signal frame.
    bool interrupted;
    // After a frame-pointer step on arm64, the stack pointer is only known to be at least this.
    bool sp_is_bound;
    // Some step had no table, and went by a frame pointer, a link register or the code's instructions.
    bool inferred;
};

enum step_result {
    STEP_CALLER,
    STEP_OUTERMOST,
    STEP_PAST_COPY,   // the caller is in a part of the stack that was not copied
    STEP_OTHER_STACK, // the caller, or the code that a signal interrupted, is on another stack
    STEP_NO_RULE,
    STEP_BAD_FRAME,
    STEP_TOO_DEEP,
};

// cursor->registers must be filled in. `stack` is a copy of `size` bytes from the stack pointer up.
void unwind_begin(struct unwind_cursor *cursor, const struct arch *arch, const uint8_t *stack, size_t size);

// After unwind_begin, for a caller that knows where the process's highest code ends. A stack at a low
// address, as a coroutine's can be, does not show how many bits a signature leaves for the address.
static inline void unwind_limit_code(struct unwind_cursor *cursor, uint64_t end)
{
    if (cursor->arch == &arch_arm64 && end > 1)
        cursor->code_mask &= UINT64_MAX >> __builtin_clzll(end - 1);
}

// An address inside the frame's current instruction. A return address may already be in the next function.
static inline uint64_t unwind_address(const struct unwind_cursor *cursor)
{
    return cursor->registers[cursor->arch->pc] - !cursor->interrupted;
}

// Before the step: if the frame is ART's interpreter, the address of the dex instruction that it is at. Else
// 0.
static inline uint64_t unwind_dex_pc(const struct unwind_cursor *cursor, const struct unwind_rule *rule)
{
    return rule->has_dex_pc
               ? (cursor->registers[rule->dex_register] + rule->dex_offset) & cursor->arch->data_mask
               : 0;
}

// Moves to the caller. With RULE_NONE it tries the frame pointer.
enum step_result unwind_step(struct unwind_cursor *cursor, const struct unwind_rule *rule);

// For a first frame without a rule, where calls leave their return address in a register: that address, if
// the frame has not saved it. Else 0. It may be stale, from a call that the function itself made.
uint64_t unwind_unsaved_return_address(const struct unwind_cursor *cursor);

// Moves to that address.
enum step_result unwind_step_by_link_register(struct unwind_cursor *cursor);

// After STEP_OTHER_STACK: whether a signal left that stack. Otherwise Go's runtime did.
static inline bool unwind_left_by_signal(const struct unwind_cursor *cursor)
{
    return cursor->registers[cursor->arch->sp] - cursor->stack_start > cursor->stack_size;
}

// Reads a word of the copied stack. Leaves `value` alone if the word is not in it.
static inline bool unwind_read(const struct unwind_cursor *cursor, uint64_t address, uint64_t *value)
{
    uint64_t offset = (address & cursor->arch->data_mask) - cursor->stack_start;
    if (offset >= cursor->stack_size || cursor->stack_size - offset < cursor->arch->word_size)
        return false;
    if (cursor->arch->word_size == sizeof(uint64_t)) {
        memcpy(value, cursor->stack + offset, sizeof(uint64_t));
    } else {
        uint32_t word;
        memcpy(&word, cursor->stack + offset, sizeof word);
        *value = word;
    }
    return true;
}

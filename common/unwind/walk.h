// The walk up one stack, for any program that can say what code is at an address. It is inline, so that
// constant hooks cost no calls.
//
//     const struct arch *arch = arch_read_perf_registers(kernel, is_32_bit, sampled, cursor.registers);
//     unwind_begin(&cursor, arch, stack, size);
//     end = unwind_stack_end(&cursor, unwind_walk(&cursor, &hooks, context, room), size == copy_size);
#pragma once

#include "common/unwind/cursor.h"
#include "proto/recording.pb-c.h"

// Frames are added innermost first.
struct walk_hooks {
    // Adds the frame at unwind_address(cursor), and returns its rule: unwind_table_find's, or &rule_none. To
    // end the walk, as when a caller's address is not code, it adds nothing and returns NULL. A frame that a
    // signal interrupted counts as innermost too.
    const struct unwind_rule *(*add_frame)(void *context, const struct unwind_cursor *cursor,
                                           bool is_innermost);
    // Whether two addresses are in one mapping, or both in none.
    bool (*share_mapping)(void *context, uint64_t address, uint64_t other);
    // Optional. The frame just added is ART's interpreter, at this address in a dex file. May add one frame.
    void (*add_dex_frame)(void *context, uint64_t dex_pc);
    // Optional. If the rest of the stack is known, from the cursor's frame outwards, adds it and returns
    // true.
    bool (*add_rest)(void *context, const struct unwind_cursor *cursor);
};

// Calls add_frame and add_dex_frame at most `room` times together.
static inline __attribute__((always_inline)) enum step_result
unwind_walk(struct unwind_cursor *cursor, const struct walk_hooks *hooks, void *context, size_t room)
{
    enum step_result result = STEP_CALLER;
    while (result == STEP_CALLER) {
        if (hooks->add_rest && hooks->add_rest(context, cursor))
            return STEP_OUTERMOST;
        if (room-- == 0)
            return STEP_TOO_DEEP;
        const struct unwind_rule *rule = hooks->add_frame(context, cursor, cursor->interrupted);
        if (!rule)
            return STEP_BAD_FRAME;

        // Read now: the step changes the registers, and add_dex_frame may look up other rules.
        uint64_t dex_pc = unwind_dex_pc(cursor, rule);
        // A link register that points into other code than the frame's own cannot be left from a call it
        // made.
        uint64_t link = rule->kind == RULE_NONE ? unwind_unsaved_return_address(cursor) : 0;
        result = link && !hooks->share_mapping(context, link, unwind_address(cursor))
                     ? unwind_step_by_link_register(cursor)
                     : unwind_step(cursor, rule);
        if (dex_pc && hooks->add_dex_frame) {
            if (room-- == 0)
                return STEP_TOO_DEEP;
            hooks->add_dex_frame(context, dex_pc);
        }
    }
    return result;
}

// How a walk's result is recorded. `fills_copy` says that the stack is as large as the kernel was asked to
// copy.
static inline Perfd__StackEnd unwind_stack_end(const struct unwind_cursor *cursor, enum step_result result,
                                               bool fills_copy)
{
    switch (result) {
    case STEP_OUTERMOST:
        return cursor->inferred ? PERFD__STACK_END__STACK_END_INFERRED : PERFD__STACK_END__STACK_END_WHOLE;
    case STEP_TOO_DEEP:
        return PERFD__STACK_END__STACK_END_TOO_DEEP;
    case STEP_OTHER_STACK:
        return PERFD__STACK_END__STACK_END_OTHER_STACK;
    case STEP_PAST_COPY:
        return fills_copy ? PERFD__STACK_END__STACK_END_COPY_TOO_SMALL
                          : PERFD__STACK_END__STACK_END_UNREADABLE;
    default:
        return result == STEP_NO_RULE || cursor->inferred ? PERFD__STACK_END__STACK_END_NO_RULE
                                                          : PERFD__STACK_END__STACK_END_BAD_FRAME;
    }
}

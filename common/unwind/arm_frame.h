// A 32-bit ARM frame as it is taken down, by a table's instructions or by the code's own.
#pragma once

#include "common/unwind/rule.h"

enum {
    ARM_SP = 13,
    ARM_LR = 14,
    ARM_PC = 15,
};

struct arm_frame {
    // The stack pointer is now `offset` bytes from what register `base` was at the start.
    uint8_t base;
    int64_t offset;
    uint16_t popped;            // a bit for each register
    int64_t places[ARM_PC + 1]; // the offsets that those came from
};

// Takes a bit for each register. Fails for none, and for the stack pointer.
bool arm_frame_pop(struct arm_frame *frame, unsigned registers);

// The rule of a frame that has been taken down to its return; RULE_NONE if it is too large for one.
struct unwind_rule arm_frame_rule(const struct arm_frame *frame);

#include "common/unwind/arm_frame.h"

enum {
    WORD = 4,
    // Those below it are lost in a call anyway.
    FIRST_KEPT_REGISTER = 4,
};

bool arm_frame_pop(struct arm_frame *frame, unsigned registers)
{
    for (unsigned number = 0; number <= ARM_PC; number++) {
        if (registers >> number & 1) {
            frame->places[number] = frame->offset;
            frame->offset += WORD;
        }
    }
    frame->popped |= registers;
    return registers && !(registers >> ARM_SP & 1);
}

struct unwind_rule arm_frame_rule(const struct arm_frame *frame)
{
    struct unwind_rule rule = {
        .kind = RULE_OFFSETS, .cfa_register = frame->base, .cfa_offset = (int32_t)frame->offset};
    for (unsigned number = FIRST_KEPT_REGISTER; number <= ARM_PC; number++) {
        if (!(frame->popped >> number & 1))
            continue;
        int64_t words = (frame->places[number] - frame->offset) / WORD;
        if (words != (int16_t)words)
            return rule_none;
        // What is popped into the pc is the return address.
        rule.saved.offsets[rule.saved_count] = (int16_t)words;
        rule.saved.registers[rule.saved_count++] = number == ARM_PC ? ARM_LR : number;
    }
    return rule.cfa_offset == frame->offset ? rule : rule_none;
}

#include "common/unwind/rule.h"

#include <dwarf.h>
#include <stdlib.h>

// "DEX1", which ART pushes and drops to mark an expression.
#define DEX_PC_MARK 0x31584544

const struct unwind_rule rule_none = {.kind = RULE_NONE};

static bool is_register_and_offset(const Dwarf_Op *op, const struct arch *arch, uint8_t *number,
                                   int64_t *offset)
{
    bool extended = op->atom == DW_OP_bregx;
    uint64_t found = extended ? op->number : (uint64_t)op->atom - DW_OP_breg0;
    bool is_valid = (extended || found <= DW_OP_breg31 - DW_OP_breg0) && found < arch->register_count;
    *number = is_valid ? found : 0;
    *offset = (int64_t)(extended ? op->number2 : op->number);
    return is_valid;
}

// ART gives the dex pc as the value of a scratch register. libdw puts call_frame_cfa before that expression,
// and stack_value after it.
static bool read_dex_pc(struct unwind_rule *rule, const struct arch *arch, const Dwarf_Op *ops, size_t count)
{
    if (count > 0 && ops[0].atom == DW_OP_call_frame_cfa)
        ops++, count--;
    int64_t offset;
    if (count != 4 || ops[0].atom != DW_OP_const4u || ops[0].number != DEX_PC_MARK ||
        ops[1].atom != DW_OP_drop || !is_register_and_offset(&ops[2], arch, &rule->dex_register, &offset) ||
        offset != (int16_t)offset || ops[3].atom != DW_OP_stack_value)
        return false;
    rule->dex_offset = (int16_t)offset;
    return rule->has_dex_pc = true;
}

// libdw spells "saved at CFA + N" as call_frame_cfa, then plus_uconst unless N is 0.
static bool is_offset_from_cfa(const Dwarf_Op *ops, size_t count, int64_t *offset)
{
    *offset = count == 2 ? (int64_t)ops[1].number : 0;
    return ops[0].atom == DW_OP_call_frame_cfa &&
           (count == 1 || (count == 2 && ops[1].atom == DW_OP_plus_uconst));
}

bool rule_add_saved(struct unwind_rule *rule, const struct arch *arch, int number, int64_t offset)
{
    if (offset != (int16_t)(offset / arch->word_size) * arch->word_size ||
        rule->saved_count == MAX_SAVED_REGISTERS)
        return false;
    rule->saved.offsets[rule->saved_count] = offset / arch->word_size;
    rule->saved.registers[rule->saved_count++] = number;
    return true;
}

static bool add_saved_register(struct unwind_rule *rule, const struct arch *arch, Dwarf_Frame *frame,
                               int number)
{
    Dwarf_Op memory[3], *ops;
    size_t count;
    if (dwarf_frame_register(frame, number, memory, &ops, &count) != 0)
        return false;
    // libdw calls registers that no rule mentions undefined, rbx among them. They are unchanged.
    if (count == 0 || read_dex_pc(rule, arch, ops, count))
        return true;
    // libdw begins each ARM frame by saying that the pc is in the link register.
    if (number == arch->pc && count == 1 && ops[0].atom == DW_OP_regx &&
        ops[0].number == arch->return_address)
        return true;
    if (number == arch->sp)
        return count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_stack_value;

    int64_t offset;
    return is_offset_from_cfa(ops, count, &offset) && rule_add_saved(rule, arch, number, offset);
}

static bool reduce_cfa(struct unwind_rule *rule, const struct arch *arch, Dwarf_Frame *frame)
{
    Dwarf_Op *ops;
    size_t count;
    int64_t offset;
    if (dwarf_frame_cfa(frame, &ops, &count) != 0 || count == 0 ||
        !is_register_and_offset(&ops[0], arch, &rule->cfa_register, &offset))
        return false;
    rule->kind = count == 1 ? RULE_OFFSETS : RULE_INDIRECT;
    if (count > 1) {
        if (offset != (int16_t)offset || ops[1].atom != DW_OP_deref || count > 3 ||
            (count == 3 && ops[2].atom != DW_OP_plus_uconst))
            return false;
        rule->cfa_slot = (int16_t)offset;
        offset = count == 3 ? (int64_t)ops[2].number : 0;
    }
    rule->cfa_offset = (int32_t)offset;
    return offset == rule->cfa_offset;
}

// Reads every register even if one does not fit, since any may carry the dex pc.
static bool reduce_to_offsets(struct unwind_rule *rule, const struct arch *arch, Dwarf_Frame *frame)
{
    bool is_signal;
    bool fits = dwarf_frame_info(frame, NULL, NULL, &is_signal) == arch->return_address && !is_signal &&
                reduce_cfa(rule, arch, frame);
    for (int number = 0; number < arch->register_count; number++)
        fits &= add_saved_register(rule, arch, frame, number);
    return fits;
}

static bool return_address_is_undefined(Dwarf_Frame *frame)
{
    Dwarf_Op memory[3], *ops;
    size_t count;
    return dwarf_frame_register(frame, dwarf_frame_info(frame, NULL, NULL, NULL), memory, &ops, &count) ==
               0 &&
           count == 0 && ops == memory;
}

struct unwind_rule rule_from_frame(const struct arch *arch, Dwarf_Frame *frame)
{
    struct unwind_rule rule = {.kind = RULE_OUTERMOST};
    if (!return_address_is_undefined(frame) && !reduce_to_offsets(&rule, arch, frame)) {
        rule.kind = RULE_GENERAL;
        rule.frame = frame;
        return rule;
    }
    free(frame);
    return rule;
}

struct unwind_rule rule_at_entry(const struct arch *arch)
{
    struct unwind_rule rule = {.kind = RULE_OFFSETS, .cfa_register = arch->sp};
    if (arch->return_address == arch->pc) {
        rule.cfa_offset = arch->word_size;
        rule.saved_count = 1;
        rule.saved.offsets[0] = -1;
        rule.saved.registers[0] = arch->return_address;
    }
    return rule;
}

void rule_free(struct unwind_rule *rule)
{
    if (rule->kind == RULE_GENERAL)
        free(rule->frame);
}

#include "common/unwind/rule.h"

#include <dwarf.h>
#include <stdlib.h>

// libdw spells "saved at CFA + N" as call_frame_cfa, then plus_uconst unless N is 0.
static bool is_offset_from_cfa(const Dwarf_Op *ops, size_t count, int64_t *offset)
{
    *offset = count == 2 ? (int64_t)ops[1].number : 0;
    return ops[0].atom == DW_OP_call_frame_cfa &&
           (count == 1 || (count == 2 && ops[1].atom == DW_OP_plus_uconst));
}

static bool add_saved_register(struct unwind_rule *rule, const struct arch *arch, Dwarf_Frame *frame,
                               int number)
{
    Dwarf_Op memory[3], *ops;
    size_t count;
    if (dwarf_frame_register(frame, number, memory, &ops, &count) != 0)
        return false;
    // libdw calls registers that no rule mentions undefined, rbx among them. They are unchanged.
    if (count == 0)
        return true;
    if (number == arch->sp)
        return count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_stack_value;

    int64_t offset;
    if (!is_offset_from_cfa(ops, count, &offset) ||
        offset != (int16_t)(offset / arch->word_size) * arch->word_size ||
        rule->saved_count == MAX_SAVED_REGISTERS)
        return false;
    rule->saved.offsets[rule->saved_count] = offset / arch->word_size;
    rule->saved.registers[rule->saved_count++] = number;
    return true;
}

static bool reduce_to_offsets(struct unwind_rule *rule, const struct arch *arch, Dwarf_Frame *frame)
{
    bool is_signal;
    Dwarf_Op *cfa;
    size_t count;
    if (dwarf_frame_info(frame, NULL, NULL, &is_signal) != arch->return_address || is_signal ||
        dwarf_frame_cfa(frame, &cfa, &count) != 0 || count != 1 || cfa->atom != DW_OP_bregx ||
        cfa->number >= arch->register_count || (int64_t)cfa->number2 != (int32_t)cfa->number2)
        return false;

    *rule =
        (struct unwind_rule){.kind = RULE_OFFSETS, .cfa_register = cfa->number, .cfa_offset = cfa->number2};
    for (int number = 0; number < arch->register_count; number++)
        if (!add_saved_register(rule, arch, frame, number))
            return false;
    return true;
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
    if (!return_address_is_undefined(frame) && !reduce_to_offsets(&rule, arch, frame))
        return (struct unwind_rule){.kind = RULE_GENERAL, .frame = frame};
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

#include "common/unwind/expression.h"

#include <dwarf.h>

enum {
    MAX_DEPTH = 32
};

struct machine {
    const struct unwind_cursor *cursor;
    uint64_t cfa;
    uint64_t stack[MAX_DEPTH];
    size_t depth;
};

static bool push(struct machine *machine, uint64_t value)
{
    if (machine->depth == MAX_DEPTH)
        return false;
    machine->stack[machine->depth++] = value;
    return true;
}

static bool push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
    return number < machine->cursor->arch->register_count &&
           push(machine, machine->cursor->registers[number] + offset);
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
    int64_t a = (int64_t)*left, b = (int64_t)right;
    switch (atom) {
        // clang-format off
    case DW_OP_plus:  *left += right; return true;
    case DW_OP_minus: *left -= right; return true;
    case DW_OP_mul:   *left *= right; return true;
    case DW_OP_and:   *left &= right; return true;
    case DW_OP_or:    *left |= right; return true;
    case DW_OP_xor:   *left ^= right; return true;
    case DW_OP_shl:   *left = right < 64 ? *left << right : 0; return true;
    case DW_OP_shr:   *left = right < 64 ? *left >> right : 0; return true;
    case DW_OP_eq:    *left = a == b; return true;
    case DW_OP_ne:    *left = a != b; return true;
    case DW_OP_ge:    *left = a >= b; return true;
    case DW_OP_gt:    *left = a > b; return true;
    case DW_OP_le:    *left = a <= b; return true;
    case DW_OP_lt:    *left = a < b; return true;
    default:          return false;
        // clang-format on
    }
}

// Everything but a read of memory.
static bool execute(struct machine *machine, const Dwarf_Op *op)
{
    uint8_t atom = op->atom;
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        return push(machine, atom - DW_OP_lit0);
    if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
        return push(machine, op->number);
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        return push_register(machine, atom - DW_OP_breg0, op->number);
    if (atom == DW_OP_bregx || atom == DW_OP_regx)
        return push_register(machine, op->number, atom == DW_OP_bregx ? op->number2 : 0);
    if (atom == DW_OP_call_frame_cfa)
        return push(machine, machine->cfa);
    if (atom == DW_OP_nop || atom == DW_OP_stack_value)
        return true;
    if (machine->depth == 0)
        return false;

    uint64_t top = machine->stack[--machine->depth];
    if (atom == DW_OP_drop)
        return true;
    if (atom == DW_OP_dup) {
        machine->depth++;
        return push(machine, top);
    }
    if (atom == DW_OP_plus_uconst)
        return push(machine, top + op->number);
    return machine->depth > 0 && combine(atom, &machine->stack[machine->depth - 1], top);
}

enum step_result expression_value(const struct unwind_cursor *cursor, const Dwarf_Op *ops, size_t count,
                                  uint64_t cfa, uint64_t *value)
{
    struct machine machine = {.cursor = cursor, .cfa = cfa};
    for (size_t i = 0; i < count; i++) {
        if (ops[i].atom == DW_OP_deref && machine.depth > 0) {
            uint64_t *top = &machine.stack[machine.depth - 1];
            if (!unwind_read(cursor, *top, top))
                return STEP_PAST_COPY;
        } else if (!execute(&machine, &ops[i])) {
            return STEP_NO_RULE;
        }
    }
    if (machine.depth == 0)
        return STEP_NO_RULE;
    *value = machine.stack[machine.depth - 1];
    return STEP_CALLER;
}

enum step_result expression_register(const struct unwind_cursor *cursor, const Dwarf_Op *ops, size_t count,
                                     uint64_t cfa, uint64_t *value)
{
    uint8_t last = ops[count - 1].atom;
    if (last == DW_OP_stack_value || last == DW_OP_regx)
        return expression_value(cursor, ops, count, cfa, value);

    uint64_t address;
    enum step_result result = expression_value(cursor, ops, count, cfa, &address);
    return result != STEP_CALLER || unwind_read(cursor, address, value) ? result : STEP_PAST_COPY;
}

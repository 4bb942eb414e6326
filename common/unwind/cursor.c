#include "common/unwind/cursor.h"

#include "common/unwind/expression.h"

enum {
    // A frame pointer further up than this is just a register with a number in it.
    MAX_FRAME_SIZE = 1 << 20,
    X86_STACK_ALIGNMENT = 16,
};

// A signature fills all bits above the address, and how many an address has depends on the kernel: 39 on most
// phones. Stacks lie in the top half of the address space, so the stack pointer shows it.
static uint64_t arm64_code_mask(uint64_t sp, uint64_t pc)
{
    int bits = 64 - __builtin_clzll(sp | 1);
    uint64_t mask = UINT64_MAX >> (64 - bits);
    bool is_kernel_choice = bits == 36 || bits == 39 || bits == 42 || bits == 47;
    return is_kernel_choice && (pc & arch_arm64.code_mask) <= mask ? mask : arch_arm64.code_mask;
}

void unwind_begin(struct unwind_cursor *cursor, const struct arch *arch, const uint8_t *stack, size_t size)
{
    uint64_t *pc = &cursor->registers[arch->pc];
    cursor->arch = arch;
    cursor->stack = stack;
    cursor->stack_start = cursor->registers[arch->sp] &= arch->data_mask;
    cursor->stack_size = size;
    cursor->interrupted = true;
    cursor->sp_is_bound = cursor->inferred = false;
    cursor->code_mask = arch == &arch_arm64 ? arm64_code_mask(cursor->stack_start, *pc) : arch->code_mask;
    *pc &= cursor->code_mask;
}

static inline enum step_result enter_caller(struct unwind_cursor *cursor, uint64_t pc, uint64_t sp)
{
    const struct arch *arch = cursor->arch;
    uint64_t *registers = cursor->registers;
    pc &= cursor->code_mask;
    sp &= arch->data_mask;
    // Only a function that has called nothing can share its caller's stack pointer.
    bool climbed = sp > registers[arch->sp] || (sp == registers[arch->sp] && cursor->interrupted);
    registers[arch->pc] = pc;
    registers[arch->sp] = sp;
    cursor->interrupted = cursor->sp_is_bound = false;
    return !climbed ? STEP_BAD_FRAME : pc ? STEP_CALLER : cursor->inferred ? STEP_NO_RULE : STEP_OUTERMOST;
}

// The frame pointer points at its own saved value, and the rule says how far that is from the frame.
static bool cfa_from_frame_pointer(const struct unwind_cursor *cursor, const struct unwind_rule *rule,
                                   uint64_t *cfa)
{
    const struct arch *arch = cursor->arch;
    int16_t words;
    if (!rule_saves(rule, arch->frame_pointer, &words))
        return false;
    *cfa = cursor->registers[arch->frame_pointer] - (int64_t)words * arch->word_size;
    return true;
}

// `base` is what the rule's offset counts from.
static inline __attribute__((always_inline)) enum step_result
step_by_offsets(struct unwind_cursor *cursor, const struct unwind_rule *rule, uint64_t base)
{
    const struct arch *arch = cursor->arch;
    uint64_t *registers = cursor->registers;
    uint64_t cfa = base + rule->cfa_offset;
    if (cursor->sp_is_bound && rule->cfa_register == arch->sp && !cfa_from_frame_pointer(cursor, rule, &cfa))
        return STEP_NO_RULE;
    cfa &= arch->data_mask;

    for (unsigned i = 0; i < rule->saved_count; i++) {
        uint64_t slot = cfa + (int64_t)rule->saved.offsets[i] * arch->word_size;
        // Below the stack pointer, an epilogue has restored the register and left the rule in place.
        if (!unwind_read(cursor, slot, &registers[rule->saved.registers[i]]) && slot >= cursor->stack_start)
            return slot - cursor->stack_start < cursor->stack_size + MAX_FRAME_SIZE ? STEP_PAST_COPY
                                                                                    : STEP_BAD_FRAME;
    }
    return enter_caller(cursor, registers[arch->return_address], cfa);
}

// The interrupted code may be on another stack, so its stack pointer can be anywhere.
static enum step_result enter_interrupted_code(struct unwind_cursor *cursor, uint64_t pc)
{
    cursor->registers[cursor->arch->pc] = pc & cursor->code_mask;
    cursor->registers[cursor->arch->sp] &= cursor->arch->data_mask;
    cursor->interrupted = true;
    cursor->sp_is_bound = false;
    return STEP_CALLER;
}

static enum step_result step_by_general_rule(struct unwind_cursor *cursor, Dwarf_Frame *frame)
{
    const struct arch *arch = cursor->arch;
    bool is_signal;
    int return_address = dwarf_frame_info(frame, NULL, NULL, &is_signal);
    Dwarf_Op memory[3], *ops;
    size_t count;
    uint64_t cfa, caller[MAX_REGISTERS];
    if (return_address < 0 || return_address >= arch->register_count || cursor->sp_is_bound ||
        dwarf_frame_cfa(frame, &ops, &count) != 0)
        return STEP_NO_RULE;
    enum step_result result = expression_value(cursor, ops, count, 0, &cfa);
    if (result != STEP_CALLER)
        return result;

    memcpy(caller, cursor->registers, sizeof caller);
    caller[arch->sp] = cfa;
    for (int number = 0; number < arch->register_count; number++) {
        if (dwarf_frame_register(frame, number, memory, &ops, &count) != 0 || count == 0)
            continue;
        result = expression_register(cursor, ops, count, cfa, &caller[number]);
        if (result != STEP_CALLER && (number == return_address || number == arch->sp))
            return result;
    }

    uint64_t callee_sp = cursor->registers[arch->sp];
    memcpy(cursor->registers, caller, sizeof caller);
    if (is_signal)
        return enter_interrupted_code(cursor, caller[return_address]);
    cursor->registers[arch->sp] = callee_sp;
    return enter_caller(cursor, caller[return_address], caller[arch->sp]);
}

static enum step_result step_by_signal_frame(struct unwind_cursor *cursor, const struct unwind_rule *rule)
{
    const struct arch *arch = cursor->arch;
    if (cursor->sp_is_bound)
        return STEP_NO_RULE;
    uint64_t saved = cursor->registers[arch->sp] + rule->cfa_offset;
    for (uint64_t i = 0; i < arch->register_count; i++)
        if (!unwind_read(cursor, saved + i * arch->word_size, &cursor->registers[i]))
            return STEP_PAST_COPY;
    return enter_interrupted_code(cursor, cursor->registers[arch->pc]);
}

// On 32-bit x86, main aligns its stack and then pushes its return address again. Its caller's frame begins
// after the first.
static uint64_t skip_x86_alignment(const struct unwind_cursor *cursor, uint64_t sp, uint64_t return_address)
{
    uint64_t word;
    for (uint64_t slot = sp; sp % X86_STACK_ALIGNMENT == 0 && slot < sp + X86_STACK_ALIGNMENT;
         slot += arch_x86.word_size)
        if (unwind_read(cursor, slot, &word) && word == return_address)
            return slot + arch_x86.word_size;
    return sp;
}

static enum step_result step_by_frame_pointer(struct unwind_cursor *cursor)
{
    const struct arch *arch = cursor->arch;
    if (arch->frame_pointer == NO_REGISTER)
        return STEP_NO_RULE;
    uint64_t record = cursor->registers[arch->frame_pointer] & arch->data_mask, return_address;
    if (record % arch->word_size || record - cursor->registers[arch->sp] > MAX_FRAME_SIZE)
        return STEP_NO_RULE;
    if (!unwind_read(cursor, record + arch->word_size, &return_address) ||
        !unwind_read(cursor, record, &cursor->registers[arch->frame_pointer]))
        return STEP_PAST_COPY;

    cursor->inferred = true;
    uint64_t sp = record + 2 * arch->word_size;
    if (arch == &arch_x86)
        sp = skip_x86_alignment(cursor, sp, return_address);
    enum step_result result = enter_caller(cursor, return_address, sp);
    // arm64 code may keep the pair anywhere in its frame.
    cursor->sp_is_bound = arch == &arch_arm64;
    return result;
}

// Only on x86-64 do Go's tables keep track of the frame pointer.
static enum step_result step_to_other_stack(struct unwind_cursor *cursor)
{
    const struct arch *arch = cursor->arch;
    uint64_t return_address;
    if (arch != &arch_x86_64 ||
        !unwind_read(cursor, cursor->registers[arch->frame_pointer] + arch->word_size, &return_address) ||
        cursor->registers[arch->frame_pointer] < cursor->registers[arch->sp])
        return STEP_OTHER_STACK;
    return step_by_frame_pointer(cursor);
}

// Out of line, so that the usual step does not pay for its registers and its stack.
static __attribute__((noinline)) enum step_result step_by_rare_rule(struct unwind_cursor *cursor,
                                                                    const struct unwind_rule *rule)
{
    uint64_t base = cursor->registers[rule->cfa_register];
    struct unwind_rule at_entry;
    switch (rule->kind) {
    case RULE_GENERAL:
        return step_by_general_rule(cursor, rule->frame);
    case RULE_SIGNAL_RETURN:
        return step_by_signal_frame(cursor, rule);
    case RULE_OUTERMOST:
        return STEP_OUTERMOST;
    case RULE_OTHER_STACK:
        return step_to_other_stack(cursor);
    case RULE_INFERRED:
        cursor->inferred = true;
        break;
    case RULE_INDIRECT:
        if (!unwind_read(cursor, base + rule->cfa_slot, &base))
            return STEP_PAST_COPY;
        break;
    default:
        if (cursor->registers[cursor->arch->pc])
            return step_by_frame_pointer(cursor);
        // A call through a null pointer, as a crash handler's stack has it.
        at_entry = rule_at_entry(cursor->arch);
        rule = &at_entry;
        base = cursor->registers[rule->cfa_register];
    }
    return step_by_offsets(cursor, rule, base);
}

enum step_result unwind_step(struct unwind_cursor *cursor, const struct unwind_rule *rule)
{
    uint64_t depth = (cursor->registers[cursor->arch->sp] & cursor->arch->data_mask) - cursor->stack_start;
    if (cursor->interrupted && depth > cursor->stack_size)
        return STEP_OTHER_STACK;
    return rule->kind == RULE_OFFSETS ? step_by_offsets(cursor, rule, cursor->registers[rule->cfa_register])
                                      : step_by_rare_rule(cursor, rule);
}

uint64_t unwind_unsaved_return_address(const struct unwind_cursor *cursor)
{
    const struct arch *arch = cursor->arch;
    if (arch->return_address == arch->pc || !cursor->interrupted || !cursor->registers[arch->pc])
        return 0;
    uint64_t link = cursor->registers[arch->return_address] & cursor->code_mask, saved = 0;
    if (arch->frame_pointer != NO_REGISTER)
        unwind_read(cursor, cursor->registers[arch->frame_pointer] + arch->word_size, &saved);
    return (saved & cursor->code_mask) == link ? 0 : link;
}

enum step_result unwind_step_by_link_register(struct unwind_cursor *cursor)
{
    const struct arch *arch = cursor->arch;
    cursor->inferred = true;
    enum step_result result =
        enter_caller(cursor, cursor->registers[arch->return_address], cursor->registers[arch->sp]);
    cursor->sp_is_bound = true;
    return result;
}

#include "common/unwind/eh_frame.h"

#include <dwarf.h>

#include "common/perf_data/bytes.h"

enum {
    MAX_REMEMBERED = 4,
    OPERAND_BITS = 0x3f, // of the three instructions that have one in their first byte
    FOUR_BYTES_FROM_HERE = DW_EH_PE_pcrel | DW_EH_PE_sdata4,
};

struct row {
    uint64_t cfa_register;
    int64_t cfa_offset;
    uint64_t saved; // a bit for each register
    int32_t offsets[MAX_REGISTERS];
    bool has_no_caller;
};

struct machine {
    const struct arch *arch;
    uint64_t code_unit, location, address;
    int64_t data_unit;
    struct row row, initial, remembered[MAX_REMEMBERED];
    size_t depth;
};

static uint8_t take_byte(struct bytes *bytes)
{
    uint8_t byte = 0;
    bytes_read(bytes, &byte, sizeof byte);
    return byte;
}

// LEB128, of at most five bytes.
static int64_t take_number(struct bytes *bytes, bool is_signed)
{
    int64_t number = 0;
    for (int64_t unit = 1; unit < INT64_C(1) << 35; unit <<= 7) {
        uint8_t byte = take_byte(bytes);
        number += (byte & 0x7f) * unit;
        if (byte < 0x80)
            return is_signed && byte & 0x40 ? number - (unit << 7) : number;
    }
    *bytes = (struct bytes){0};
    return 0;
}

static uint64_t take_fixed(struct bytes *bytes, size_t size)
{
    uint64_t number = 0;
    bytes_read(bytes, &number, size);
    return number;
}

// Registers that are not unwound, such as vector ones, are passed over.
static bool set_register(struct machine *machine, uint64_t number, bool is_saved, int64_t offset)
{
    struct row *row = &machine->row;
    if (number >= machine->arch->register_count)
        return true;
    row->saved = (row->saved & ~(UINT64_C(1) << number)) | (uint64_t)is_saved << number;
    row->offsets[number] = (int32_t)offset;
    row->has_no_caller &= number != machine->arch->return_address;
    return number != machine->arch->sp && offset == (int32_t)offset;
}

static bool restore_register(struct machine *machine, uint64_t number)
{
    const struct row *initial = &machine->initial;
    return number >= machine->arch->register_count ||
           (!initial->has_no_caller &&
            set_register(machine, number, initial->saved >> number & 1, initial->offsets[number]));
}

static bool run_instruction(struct machine *machine, struct bytes *code)
{
    struct row *row = &machine->row;
    uint8_t opcode = take_byte(code);
    uint64_t operand = opcode & OPERAND_BITS;
    switch (opcode > OPERAND_BITS ? opcode & ~OPERAND_BITS : opcode) {
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        operand = take_fixed(code, 1 << (opcode - DW_CFA_advance_loc1));
        // fall through
    case DW_CFA_advance_loc:
        machine->location += operand * machine->code_unit;
        return true;
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        operand = take_number(code, false);
        // fall through
    case DW_CFA_offset:
        return set_register(machine, operand, true,
                            take_number(code, opcode == DW_CFA_offset_extended_sf) * machine->data_unit);
    case DW_CFA_restore_extended:
        return restore_register(machine, take_number(code, false));
    case DW_CFA_restore:
        return restore_register(machine, operand);
    case DW_CFA_undefined:
        operand = take_number(code, false);
        bool is_set = set_register(machine, operand, false, 0);
        row->has_no_caller |= operand == machine->arch->return_address;
        return is_set;
    case DW_CFA_def_cfa:
        row->cfa_register = take_number(code, false);
        // fall through
    case DW_CFA_def_cfa_offset:
        row->cfa_offset = take_number(code, false);
        return true;
    case DW_CFA_def_cfa_register:
        row->cfa_register = take_number(code, false);
        return true;
    case DW_CFA_remember_state:
        if (machine->depth == MAX_REMEMBERED)
            return false;
        machine->remembered[machine->depth++] = *row;
        return true;
    case DW_CFA_restore_state:
        if (!machine->depth)
            return false;
        *row = machine->remembered[--machine->depth];
        return true;
    case DW_CFA_GNU_args_size:
        take_number(code, false);
        return true;
    case DW_CFA_AARCH64_negate_ra_state: // every return address is cleared of its signature
        return machine->arch == &arch_arm64;
    default:
        return opcode == DW_CFA_nop;
    }
}

static bool run(struct machine *machine, struct bytes code)
{
    while (code.left && machine->location <= machine->address)
        if (!run_instruction(machine, &code))
            return false;
    return code.next;
}

// An entry without its length.
static struct bytes entry_at(const struct elf_image *image, uint64_t address)
{
    struct bytes rest;
    rest.next = elf_image_bytes_at(image, address, &rest.left);
    return bytes_counted(&rest);
}

// Whether it is plain: no signal frame, and addresses of four bytes.
static bool read_augmentation(const char *letters, struct bytes data)
{
    bool is_plain = *letters++ == 'z', has_encoding = false;
    for (; is_plain && *letters; letters++) {
        uint8_t encoding = *letters == 'B' ? 0 : take_byte(&data), format = encoding & 0xf;
        has_encoding |= *letters == 'R';
        is_plain = *letters == 'R' ? encoding == FOUR_BYTES_FROM_HERE
                   : *letters == 'P'
                       ? (format == DW_EH_PE_sdata4 || format == DW_EH_PE_udata4) && bytes_take(&data, 4).next
                       : *letters == 'L' || *letters == 'B';
    }
    return is_plain && has_encoding;
}

static bool run_common_entry(struct machine *machine, struct bytes entry)
{
    if (bytes_u32(&entry) != 0 || take_byte(&entry) != 1)
        return false;
    const char *letters = bytes_string(&entry);
    machine->code_unit = take_number(&entry, false);
    machine->data_unit = take_number(&entry, true);
    return machine->data_unit == (int8_t)machine->data_unit &&
           take_byte(&entry) == machine->arch->return_address &&
           read_augmentation(letters, bytes_take(&entry, take_number(&entry, false))) && run(machine, entry);
}

static bool reduce(const struct row *row, const struct arch *arch, struct unwind_rule *rule)
{
    *rule = (struct unwind_rule){.kind = row->has_no_caller ? RULE_OUTERMOST : RULE_OFFSETS};
    if (row->has_no_caller)
        return true;
    rule->cfa_register = row->cfa_register;
    rule->cfa_offset = (int32_t)row->cfa_offset;
    for (uint64_t left = row->saved; left; left &= left - 1) {
        int number = __builtin_ctzll(left);
        if (!rule_add_saved(rule, arch, number, row->offsets[number]))
            return false;
    }
    return row->cfa_register < arch->register_count && row->cfa_offset == rule->cfa_offset &&
           (arch->return_address != arch->pc || row->saved >> arch->pc & 1);
}

bool eh_frame_rule(const struct elf_image *image, const struct arch *arch, uint64_t address,
                   struct unwind_rule *rule)
{
    struct frame_entry function;
    if (arch == &arch_arm || !elf_image_find_frame_entry(image, address, &function) ||
        address + 1 >= function.end)
        return false;
    struct machine machine;
    machine.arch = arch;
    machine.location = function.start;
    machine.address = address;
    machine.depth = 0;
    machine.row = machine.initial = (struct row){.cfa_register = NO_REGISTER};

    struct bytes entry = entry_at(image, function.address);
    if (!run_common_entry(&machine, entry_at(image, function.address + sizeof(uint32_t) - bytes_u32(&entry))))
        return false;
    machine.initial = machine.row;
    bytes_take(&entry, 2 * sizeof(uint32_t)); // its start and size
    bytes_take(&entry, take_number(&entry, false));
    return run(&machine, entry) && reduce(&machine.row, arch, rule);
}

#include "common/unwind/arm_code.h"

#include "common/unwind/arm_frame.h"

#define ALL_CODE ((struct address_range){0, UINT32_MAX})

enum {
    MAX_INSTRUCTIONS = 64,
    NEARBY_WORDS = 8,
    OWN_FUNCTION_WEIGHT = 16,
    ALWAYS = 0xe, // as an ARM instruction's condition
};

// What an instruction does to the stack pointer and the pc.
enum effect {
    NOTHING,
    MOVES_SP,    // by `value`
    POPS,        // the registers in `value`
    COPIES_SP,   // plus `value`, to register `number`
    RESTORES_SP, // from register `number`
    SKIPS,       // makes the next `value` instructions conditional
    JUMPS,       // by `value`
    RETURNS,     // through the link register
    CHANGES_LR,
    CALLS,
    UNKNOWN, // may change either in some other way
};

struct instruction {
    enum effect effect;
    int64_t value;
    unsigned number;
};

static struct instruction does(enum effect effect, int64_t value)
{
    return (struct instruction){effect, value, 0};
}

static int64_t sign_extend(uint32_t value, unsigned bits)
{
    return (int64_t)value - (value >> (bits - 1) ? INT64_C(1) << bits : 0);
}

static uint32_t rotate_right(uint32_t value, unsigned bits)
{
    return bits ? value >> bits | value << (32 - bits) : value;
}

static struct instruction pushes(unsigned registers)
{
    return does(MOVES_SP, INT64_C(-4) * __builtin_popcount(registers));
}

static struct instruction writes(unsigned target)
{
    return does(target == ARM_SP || target == ARM_PC ? UNKNOWN : target == ARM_LR ? CHANGES_LR : NOTHING, 0);
}

static struct instruction adds(unsigned target, unsigned source, int64_t value)
{
    if (source == ARM_SP && target != ARM_PC)
        return (struct instruction){target == ARM_SP ? MOVES_SP : COPIES_SP, value, target};
    if (target == ARM_SP && value == 0)
        return (struct instruction){RESTORES_SP, 0, source};
    return target == ARM_PC && source == ARM_LR && value == 0 ? does(RETURNS, 0) : writes(target);
}

// These have the same 32 bits in both instruction sets.
static struct instruction decode_shared(uint32_t code)
{
    if (code >> 16 == 0xe92d)
        return pushes(code & 0xffff);
    if (code >> 16 == 0xe8bd)
        return does(POPS, code & 0xffff);
    if ((code & 0xffbf0e00) == 0xed2d0a00) // vpush
        return does(MOVES_SP, INT64_C(-4) * (code & 0xff));
    if ((code & 0xffbf0e00) == 0xecbd0a00) // vpop
        return does(MOVES_SP, INT64_C(4) * (code & 0xff));
    // Several registers at once: written back to the stack pointer, or loaded with the pc among them.
    bool unknown = (code & 0xfa2f0000) == 0xe82d0000 || (code & 0xfe508000) == 0xe8108000;
    return does(unknown ? UNKNOWN : NOTHING, 0);
}

static struct instruction decode_arm(uint32_t code)
{
    unsigned target = code >> 12 & 0xf, source = code >> 16 & 0xf;
    if (code >> 25 == 0x7d || code >> 24 == 0xeb || code >> 4 == 0xe12fff3)
        return does(CALLS, 0);
    if (code >> 28 != ALWAYS)
        return does(NOTHING, 0);
    if (code >> 24 == 0xea)
        return does(JUMPS, sign_extend(code & 0xffffff, 24) * 4 + 8);
    if (code == 0xe12fff1e) // bx lr
        return does(RETURNS, 0);
    if (code >> 20 == 0xe28 || code >> 20 == 0xe24) {
        int64_t constant = rotate_right(code & 0xff, (code >> 8 & 0xf) * 2);
        return adds(target, source, code >> 20 == 0xe28 ? constant : -constant);
    }
    if ((code & 0xffff0ff0) == 0xe1a00000) // mov
        return adds(target, code & 0xf, 0);
    if (code >> 16 == 0xe52d) // str [sp, #-n]!
        return does(MOVES_SP, -(int64_t)(code & 0xfff));
    if ((code & 0xffff0fff) == 0xe49d0004) // ldr [sp], #4
        return does(POPS, 1 << target);
    if (code >> 27 & 1)
        return decode_shared(code);
    bool is_transfer = code >> 26 & 1 || (code & 0x02000090) == 0x90;
    bool writes_back = !(code >> 24 & 1) || code >> 21 & 1;
    return is_transfer && writes_back && source == ARM_SP ? does(UNKNOWN, 0) : writes(target);
}

static struct instruction decode_narrow_thumb(uint16_t code)
{
    unsigned target = (code >> 4 & 8) | (code & 7);
    if (code >> 9 == 0xb4 >> 1)
        return pushes(code & 0x1ff);
    if (code >> 9 == 0xbc >> 1)
        return does(POPS, (code & 0xff) | (code & 0x100 ? 1 << ARM_PC : 0));
    if (code >> 8 == 0xb0)
        return does(MOVES_SP, (int64_t)(code & 0x7f) * (code & 0x80 ? -4 : 4));
    if (code >> 11 == 0xa8 >> 3)
        return adds(code >> 8 & 7, ARM_SP, INT64_C(4) * (code & 0xff));
    if (code >> 8 == 0x46) // mov
        return adds(target, code >> 3 & 0xf, 0);
    if (code >> 8 == 0x44) // add
        return writes(target);
    if (code >> 8 == 0x47) // bx, blx
        return does(code == 0x4770 ? RETURNS : code & 0x80 ? CALLS : UNKNOWN, 0);
    if (code >> 8 == 0xbf && code & 0xf) // it
        return does(SKIPS, 4 - __builtin_ctz(code & 0xf));
    if (code >> 11 == 0xe0 >> 3)
        return does(JUMPS, sign_extend(code & 0x7ff, 11) * 2 + 4);
    return does(code >> 8 == 0xde ? UNKNOWN : NOTHING, 0);
}

static struct instruction decode_thumb_branch(uint32_t code)
{
    if (code & 0x4000)
        return does(CALLS, 0);
    if (!(code & 0x1000))
        return does(NOTHING, 0);
    uint32_t sign = code >> 26 & 1, high = (~(code >> 13 ^ sign) & 1) << 1 | (~(code >> 11 ^ sign) & 1);
    uint32_t halfwords = sign << 23 | high << 21 | (code >> 16 & 0x3ff) << 11 | (code & 0x7ff);
    return does(JUMPS, sign_extend(halfwords, 24) * 2 + 4);
}

static struct instruction decode_thumb_constant(uint32_t code)
{
    unsigned target = code >> 8 & 0xf, source = code >> 16 & 0xf, operation = code >> 20 & 0x3f;
    uint32_t bits = (code >> 15 & 0x800) | (code >> 4 & 0x700) | (code & 0xff);
    bool is_plain = operation == 0x20 || operation == 0x2a;
    bool is_rotated = (operation == 0x10 || operation == 0x1a) && (bits < 0x100 || bits >= 0x400);
    // A target of 15 makes it a comparison.
    if (target == ARM_PC || (!is_plain && !is_rotated))
        return does(target == ARM_SP ? UNKNOWN : NOTHING, 0);
    int64_t constant = is_plain || bits < 0x100 ? bits : rotate_right(0x80 | (bits & 0x7f), bits >> 7);
    return adds(target, source, (operation & 0xf) == 0xa ? -constant : constant);
}

static struct instruction decode_wide_thumb(uint32_t code)
{
    if (code >> 27 == 0xf0 >> 3)
        return code & 0x8000 ? decode_thumb_branch(code) : decode_thumb_constant(code);
    if ((code & 0xffff0f00) == 0xf84d0d00) // str [sp, #-n]!
        return does(MOVES_SP, -(int64_t)(code & 0xff));
    if ((code & 0xffff0fff) == 0xf85d0b04) // ldr [sp], #4
        return does(POPS, 1 << (code >> 12 & 0xf));
    if ((code & 0xfe8f0900) == 0xf80d0900 || (code & 0xfff0ffe0) == 0xe8d0f000) // other write-backs; tbb
        return does(UNKNOWN, 0);
    if ((code & 0xff700000) == 0xf8500000) // ldr
        return writes(code >> 12 & 0xf);
    if ((code & 0xfe000f00) == 0xea000d00) // arithmetic on registers, into the stack pointer
        return does(UNKNOWN, 0);
    return decode_shared(code);
}

// Moves `address` past the instruction.
static struct instruction decode(const struct elf_image *image, bool is_thumb, uint64_t *address)
{
    uint16_t halves[2];
    if (!elf_image_read(image, *address, halves, sizeof halves))
        return does(UNKNOWN, 0);
    bool is_narrow = is_thumb && halves[0] < 0xe800;
    *address += is_narrow ? 2 : 4;
    return is_narrow  ? decode_narrow_thumb(halves[0])
           : is_thumb ? decode_wide_thumb((uint32_t)halves[0] << 16 | halves[1])
                      : decode_arm((uint32_t)halves[1] << 16 | halves[0]);
}

// How much a word speaks for ARM code. Most ARM instructions begin with 0xe0 to 0xe5, which in Thumb
// code is an unconditional jump, and so rare.
static int arm_likeness(uint32_t word)
{
    unsigned top = word >> 24;
    bool is_thumb_call = (word & 0xc000f800) == 0xc000f000;
    bool is_thumb_push_or_pop =
        (word & 0xf700) == 0xb500 || (word >> 16 & 0xf700) == 0xb500 || (word & 0xfa6f) == 0xe82d;
    if (is_thumb_call || is_thumb_push_or_pop)
        return -2;
    // Thumb-2's push and pop begin with the same half, which says nothing unless the registers look saved.
    if (word >> 16 == 0xe92d || word >> 16 == 0xe8bd)
        return (word & 0xe000) == 0x4000 || (word & 0xe000) == 0x8000 ? (word & 0x810 ? 2 : 0) : -1;
    if (top >= 0xe0 && top <= 0xe5)
        return 3;
    // The same holds under the conditions "equal" and "not equal", though not as surely.
    return top >> 4 == ALWAYS ? 1 : (top & 0xef) <= 5 ? 0 : -1;
}

// In either instruction set.
static bool holds_return(uint32_t word)
{
    uint16_t low = word, high = word >> 16;
    return word == 0xe12fff1e || word == 0xe49df004 || word >> 15 == 0xe8bd8000 >> 15 || high == 0x4770 ||
           high >> 8 == 0xbd || low == 0x4770 || low >> 8 == 0xbd;
}

// A sample does not have the status register. The next function may be in the other instruction set, so
// nearer words count for more, and those beyond a return for little.
static bool looks_like_thumb(const struct elf_image *image, uint64_t address)
{
    uint32_t words[2 * NEARBY_WORDS + 1];
    if (address % 4 || !elf_image_read(image, address - NEARBY_WORDS * sizeof *words, words, sizeof words))
        return true;
    const uint32_t *here = &words[NEARBY_WORDS];
    int score = arm_likeness(*here) * 2 * NEARBY_WORDS * OWN_FUNCTION_WEIGHT;
    for (int i = 1, before = OWN_FUNCTION_WEIGHT, after = before; i <= NEARBY_WORDS; i++) {
        before = holds_return(here[-i]) ? 1 : before;
        after = holds_return(here[i - 1]) ? 1 : after;
        score += (arm_likeness(here[-i]) * before + arm_likeness(here[i]) * after) * (NEARBY_WORDS + 1 - i);
    }
    return score <= 0;
}

// The frame will be whole once the stack pointer has moved as `frame` says. A slot that is still below the
// stack pointer is not read, so the saved registers need no change.
static struct unwind_rule before_whole_frame(const struct unwind_rule *at_calls,
                                             const struct arm_frame *frame, int64_t extra)
{
    struct unwind_rule rule = *at_calls;
    int64_t offset = at_calls->cfa_offset + frame->offset + extra;
    if (frame->base != ARM_SP || frame->offset > 0 || offset < 0 || offset > INT32_MAX)
        return rule;
    rule.cfa_register = ARM_SP;
    rule.cfa_offset = (int32_t)offset;
    return rule;
}

static struct unwind_rule before_return(const struct unwind_rule *at_calls, const struct arm_frame *frame)
{
    bool has_size = at_calls->kind == RULE_OFFSETS && at_calls->cfa_register == ARM_SP;
    struct unwind_rule rule = arm_frame_rule(frame);
    return rule.kind == RULE_NONE || frame->offset < 0 || (has_size && frame->offset > at_calls->cfa_offset)
               ? *at_calls
               : rule;
}

// Follows the code from one address to where it returns, or to where it can no longer be followed.
struct scan {
    struct arm_frame frame;
    bool returns;
    // Where the frame pointer will be set, its distance from the stack pointer.
    bool sets_frame_pointer;
    int64_t frame_pointer_offset;
};

// Conditional instructions are passed over: the frame is the same whichever way the code goes.
static struct scan scan_code(const struct elf_image *image, uint64_t address, unsigned frame_pointer,
                             bool passes_calls, struct address_range covered)
{
    struct scan scan = {.frame.base = ARM_SP};
    bool is_thumb = looks_like_thumb(image, address), has_changed_lr = false, goes_on = true;
    for (int64_t count = 0, conditional = 0; goes_on && !scan.returns && count < MAX_INSTRUCTIONS; count++) {
        uint64_t start = address;
        struct instruction next = decode(image, is_thumb, &address);
        switch (conditional-- > 0 ? NOTHING : next.effect) {
        case NOTHING:
            break;
        case MOVES_SP:
            scan.frame.offset += next.value;
            break;
        case POPS:
            goes_on = arm_frame_pop(&scan.frame, next.value);
            scan.returns = goes_on && next.value >> ARM_PC;
            break;
        case COPIES_SP:
            scan.sets_frame_pointer = next.number == frame_pointer;
            scan.frame_pointer_offset = next.value;
            goes_on = !scan.sets_frame_pointer;
            break;
        case RESTORES_SP:
            // Further on, the register may no longer be what it is now.
            if ((goes_on = count == 0))
                scan.frame.base = next.number;
            break;
        case SKIPS:
            conditional = next.value;
            break;
        case JUMPS:
            address = start + next.value;
            // One that leads out of the file was misread.
            goes_on = elf_image_read(image, address, &(uint16_t){0}, sizeof(uint16_t));
            scan.returns = scan.frame.popped >> ARM_LR ||
                           (goes_on && (address < covered.start || address >= covered.end));
            break;
        case CALLS:
            goes_on = passes_calls && !(scan.frame.popped >> ARM_LR);
            has_changed_lr = true;
            break;
        case CHANGES_LR:
            has_changed_lr = true;
            break;
        case RETURNS:
            scan.returns = !has_changed_lr;
            // fall through
        default:
            // With the link register back, a jump through another register is a tail call.
            scan.returns |= scan.frame.popped >> ARM_LR != 0;
            goes_on = false;
        }
    }
    return scan;
}

struct unwind_rule arm_code_rule(const struct elf_image *image, uint64_t address,
                                 const struct unwind_rule *at_calls, struct address_range covered)
{
    bool has_table = at_calls->kind == RULE_OFFSETS, is_by_sp = has_table && at_calls->cfa_register == ARM_SP;
    struct scan scan =
        scan_code(image, address, has_table ? at_calls->cfa_register : NO_REGISTER, false, covered);
    if (scan.returns)
        return before_return(at_calls, &scan.frame);
    if (scan.sets_frame_pointer)
        return before_whole_frame(at_calls, &scan.frame, scan.frame_pointer_offset);
    return is_by_sp ? before_whole_frame(at_calls, &scan.frame, 0) : *at_calls;
}

struct unwind_rule arm_code_epilogue_rule(const struct elf_image *image, uint64_t address,
                                          const struct unwind_rule *described)
{
    struct scan scan = scan_code(image, address, NO_REGISTER, false, ALL_CODE);
    return scan.returns ? before_return(described, &scan.frame) : *described;
}

struct unwind_rule arm_code_inferred_rule(const struct elf_image *image, uint64_t address)
{
    struct scan scan = scan_code(image, address, NO_REGISTER, true, ALL_CODE);
    // After a call that never returns comes the next function, which pops only what it has yet to push.
    unsigned link = scan.frame.popped >> ARM_PC ? ARM_PC : ARM_LR;
    if (!scan.returns || !(scan.frame.popped >> link) || scan.frame.places[link] < 0)
        return rule_none;
    struct unwind_rule rule = arm_frame_rule(&scan.frame);
    rule.kind = rule.kind == RULE_NONE ? RULE_NONE : RULE_INFERRED;
    return rule;
}

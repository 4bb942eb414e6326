#include "common/unwind/exidx.h"

#include "common/unwind/arm_frame.h"

#define COMPACT_BIT (UINT32_C(1) << 31)

enum {
    ENTRY_SIZE = 8,
    CANNOT_UNWIND = 1,
    FINISH = 0xb0,
    // The count of further words is a byte, but no frame needs so many.
    MAX_WORDS = 8,
};

// A function's unwinding instructions: bytes, from the top of each word.
struct program {
    uint32_t words[MAX_WORDS];
    size_t next, end;
};

static uint32_t add_offset31(uint32_t place, uint32_t word)
{
    return place + ((word & ~COMPACT_BIT) | (word << 1 & COMPACT_BIT));
}

static bool find_entry(const struct elf_image *image, uint64_t address, uint32_t *entry,
                       struct address_range *covered)
{
    struct address_range table = elf_image_exidx(image);
    *covered = (struct address_range){0, UINT32_MAX};
    uint64_t after = 0;
    for (uint64_t high = (table.end - table.start) / ENTRY_SIZE; after < high;) {
        uint64_t middle = (after + high) / 2;
        uint32_t place = table.start + middle * ENTRY_SIZE, word;
        if (!elf_image_read(image, place, &word, sizeof word))
            return false;
        uint64_t start = add_offset31(place, word);
        if (start <= address) {
            after = middle + 1;
            covered->start = start;
        } else {
            high = middle;
            covered->end = start;
        }
    }
    *entry = table.start + (after - 1) * ENTRY_SIZE;
    return after > 0;
}

// The instructions are in the entry itself, or in .ARM.extab: alone, or after a personality routine's
// address.
static bool read_program(const struct elf_image *image, uint32_t entry, struct program *program)
{
    uint32_t place = entry + sizeof(uint32_t), word;
    if (!elf_image_read(image, place, &word, sizeof word) || word == CANNOT_UNWIND)
        return false;
    if (!(word & COMPACT_BIT) &&
        !elf_image_read(image, place = add_offset31(place, word), &word, sizeof word))
        return false;

    size_t further_words = 0;
    program->next = 1;
    if (!(word & COMPACT_BIT)) {
        if (!elf_image_read(image, place += sizeof word, &word, sizeof word))
            return false;
        further_words = word >> 24;
    } else if (word >> 24 == 0x81 || word >> 24 == 0x82) {
        further_words = word >> 16 & 0xff;
        program->next = 2;
    } else if (word >> 24 != 0x80) {
        return false;
    }
    program->end = (1 + further_words) * sizeof word;
    return further_words < MAX_WORDS && elf_image_read(image, place, program->words, program->end);
}

static uint8_t take_byte(struct program *program)
{
    size_t at = program->next++;
    return at < program->end ? program->words[at / 4] >> (24 - at % 4 * 8) : FINISH;
}

static bool skip_large_frame(struct program *program, struct arm_frame *frame)
{
    for (unsigned shift = 0; shift < 28; shift += 7) {
        uint8_t byte = take_byte(program);
        frame->offset += (int64_t)(byte & 0x7f) << shift << 2;
        if (!(byte & 0x80)) {
            frame->offset += 0x204;
            return true;
        }
    }
    return false;
}

// Floating-point and iWMMXt registers matter only for the room that they take.
static bool skip_other_registers(uint8_t code, struct program *program, struct arm_frame *frame)
{
    bool old_format = code == 0xb3 || (code & 0xf8) == 0xb8;
    if (code == 0xc7)
        frame->offset += INT64_C(4) * __builtin_popcount(take_byte(program) & 0xf);
    else if (code == 0xb3 || code == 0xc6 || code == 0xc8 || code == 0xc9)
        frame->offset += INT64_C(8) * ((take_byte(program) & 0xf) + 1);
    else if ((code >= 0xb8 && code <= 0xc5) || (code & 0xf8) == 0xd0)
        frame->offset += INT64_C(8) * ((code & 7) + 1);
    else
        return false;
    frame->offset += old_format ? 4 : 0;
    return true;
}

static bool execute(uint8_t code, struct program *program, struct arm_frame *frame)
{
    if (code < 0x80) {
        frame->offset += INT64_C(4) * ((code & 0x3f) + 1) * (code < 0x40 ? 1 : -1);
        return true;
    }
    if (code < 0x90)
        return arm_frame_pop(frame, ((code & 0xf) << 8 | take_byte(program)) << 4);
    if (code < 0xa0) {
        bool is_first = !frame->popped;
        *frame = (struct arm_frame){.base = code & 0xf};
        return is_first && frame->base != ARM_SP && frame->base != ARM_PC;
    }
    if (code < 0xb0)
        return arm_frame_pop(frame, ((2 << (code & 7)) - 1) << 4 | (code & 8 ? 1 << ARM_LR : 0));
    if (code == 0xb1) {
        uint8_t registers = take_byte(program);
        return registers < 0x10 && arm_frame_pop(frame, registers);
    }
    return code == 0xb2 ? skip_large_frame(program, frame) : skip_other_registers(code, program, frame);
}

struct unwind_rule exidx_find(const struct elf_image *image, uint64_t address, struct address_range *covered)
{
    uint32_t entry;
    struct program program;
    if (!find_entry(image, address, &entry, covered) || !read_program(image, entry, &program))
        return rule_none;
    struct arm_frame frame = {.base = ARM_SP};
    for (uint8_t code; (code = take_byte(&program)) != FINISH;)
        if (!execute(code, &program, &frame) || program.next > program.end)
            return rule_none;
    return arm_frame_rule(&frame);
}

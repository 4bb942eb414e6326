#include "common/unwind/table.h"
#include "common/unwind/walk.h"
#include "tests/unit/unit.h"

enum {
    CODE = 0x200,
    STACK = 0x8000,
    LINK = 0x7001,
    CANNOT_UNWIND = 1,
};

// A library with one function, whose exidx entry may point at `extab`.
struct library {
    Elf32_Ehdr header;
    Elf32_Phdr segments[2];
    uint32_t exidx[2], extab[4];
    uint8_t gap[CODE - sizeof(Elf32_Ehdr) - 2 * sizeof(Elf32_Phdr) - 6 * sizeof(uint32_t)];
    uint8_t code[128];
};

#define IN_EXTAB 4

static struct library library_with(uint32_t entry, const void *code, size_t size)
{
    uint32_t exidx = offsetof(struct library, exidx);
    struct library library = {
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS32, ELFDATA2LSB, EV_CURRENT},
                   .e_machine = EM_ARM,
                   .e_version = EV_CURRENT,
                   .e_phoff = sizeof(Elf32_Ehdr),
                   .e_phentsize = sizeof(Elf32_Phdr),
                   .e_phnum = 2},
        .segments = {{.p_type = PT_LOAD, .p_filesz = sizeof library},
                     {.p_type = PT_ARM_EXIDX, .p_offset = exidx, .p_vaddr = exidx, .p_filesz = 8}},
        .exidx = {CODE - exidx, entry},
    };
    memcpy(library.code, code, size);
    return library;
}

// Word n of the stack holds 0x1000 + 2n, and r7 points at word 10. Returns the pc 0 if there is no caller.
static struct unwind_cursor step_from(const struct library *library, uint32_t offset)
{
    static uint32_t stack[2000];
    for (uint32_t i = 0; i < sizeof stack / sizeof *stack; i++)
        stack[i] = 0x1000 + 2 * i;
    struct error error;
    struct elf_image *image = elf_image_copy(library, sizeof *library, "library", &error);
    struct unwind_table *table = unwind_table_load(image);
    struct unwind_cursor cursor = {
        .registers = {[7] = STACK + 40, [13] = STACK, [14] = LINK, [15] = CODE + offset}};
    unwind_begin(&cursor, &arch_arm, (const uint8_t *)stack, sizeof stack);
    if (unwind_step(&cursor, &unwind_table_find(table, CODE + offset)->rule) != STEP_CALLER)
        cursor.registers[15] = 0;
    unwind_table_free(table);
    elf_image_close(image);
    return cursor;
}

// The frame has so many words, and the return address is in that one, or in the link register for -1.
#define ASSERT_FRAME(library, offset, words, return_word)                                                  \
    do {                                                                                                   \
        struct unwind_cursor caller = step_from(library, offset);                                          \
        assert_int_equal(caller.registers[15], (return_word) < 0 ? LINK - 1 : 0x1000 + 2 * (return_word)); \
        assert_int_equal(caller.registers[13], STACK + 4 * (words));                                       \
    } while (0)

UNIT_TEST(each_kind_of_exidx_entry_gives_its_frame)
{
    static const struct {
        uint32_t entry, extab[4];
        int words, return_word;
    } cases[] = {
        {0x8001a9b0, {0}, 5, 4},                            // sp += 8; pop {r4, r5, lr}
        {0x80978408, {0}, 12, 11},                          // sp = r7; pop {r7, lr}
        {0x80d1a8b0, {0}, 6, 5},                            // pop {d8, d9}; pop {r4, lr}
        {IN_EXTAB, {0x8101b281, 0x01a8b0b0}, 260, 259},     // sp += 0x204 + 129 * 4; pop {r4, lr}
        {IN_EXTAB, {0x8101c981, 0x8400b10e}, 8, 4},         // pop {d8, d9}; pop {lr}; pop {r1-r3}
        {IN_EXTAB, {0x1234, 0x01054184, 0x00b0b0b0}, 5, 4}, // a personality; sp += 24; sp -= 8; pop {lr}
    };
    const uint16_t trap[] = {0xde00, 0xde00};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct library library = library_with(cases[i].entry, trap, sizeof trap);
        memcpy(library.extab, cases[i].extab, sizeof library.extab);
        ASSERT_FRAME(&library, 1, cases[i].words, cases[i].return_word);
    }
    // Cannot unwind; refuses to; a spare code; an unknown personality; a table outside the file.
    const uint32_t refused[] = {CANNOT_UNWIND, 0x808000b0, 0x80b4a8b0, 0x8301a8b0, 0x100000};
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++) {
        struct library library = library_with(refused[i], trap, sizeof trap);
        assert_int_equal(step_from(&library, 1).registers[15], 0);
    }
}

UNIT_TEST(every_instruction_of_a_prologue_and_an_epilogue_finds_the_caller)
{
    // push {r4, lr}; sub sp, #8; bl; add sp, #8; pop.w {r4, lr}; bx lr
    const uint16_t thumb[] = {0xb510, 0xb082, 0xf000, 0xf800, 0xb002, 0xe8bd, 0x4010, 0x4770};
    const uint32_t arm[] = {0xe92d4010, 0xe24dd008, 0xeb000000, 0xe28dd008, 0xe8bd4010, 0xe12fff1e};
    static const struct {
        uint32_t thumb_offset;
        int words, return_word;
    } steps[] = {{0, 0, -1}, {2, 2, 1}, {4, 4, 3}, {8, 4, 3}, {10, 2, 1}, {14, 0, -1}};
    struct library in_thumb = library_with(0x8001a8b0, thumb, sizeof thumb);
    struct library in_arm = library_with(0x8001a8b0, arm, sizeof arm);
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        ASSERT_FRAME(&in_thumb, steps[i].thumb_offset, steps[i].words, steps[i].return_word);
        ASSERT_FRAME(&in_arm, 4 * i, steps[i].words, steps[i].return_word);
    }
}

UNIT_TEST(a_frame_pointer_is_not_used_before_it_is_set)
{
    // push {r7, lr}; add r7, sp, #0; bl
    const uint16_t code[] = {0xb580, 0xaf00, 0xf000, 0xf800};
    struct library library = library_with(0x80978408, code, sizeof code);
    ASSERT_FRAME(&library, 0, 0, -1);
    ASSERT_FRAME(&library, 2, 2, 1);
    ASSERT_FRAME(&library, 4, 12, 11);
}

UNIT_TEST(code_without_a_table_is_followed_to_its_return_but_not_into_the_next_function)
{
    // bl; bl; add sp, #8; pop {r4, pc}; then a call that never returns, before push {r4, lr}; pop {r4, pc}
    const uint16_t code[] = {0xf000, 0xf800, 0xf000, 0xf800, 0xb002, 0xbd10, 0xf000, 0xf800, 0xb510, 0xbd10};
    struct library library = library_with(CANNOT_UNWIND, code, sizeof code);
    ASSERT_FRAME(&library, 3, 4, 3);
    assert_true(step_from(&library, 3).inferred);
    assert_int_equal(step_from(&library, 12).registers[15], 0);
    assert_int_equal(step_from(&library, 15).registers[15], 0);
}

UNIT_TEST(arm64_loses_its_signatures_and_tags_with_every_size_of_address)
{
    const unsigned sizes[] = {36, 39, 42, 47, 48};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        const uint64_t top = UINT64_C(1) << sizes[i], sp = top - 0x1000, caller = top / 3 & ~UINT64_C(3);
        const uint64_t signature = (UINT64_C(1) << 55) - top, tag = UINT64_C(0xb4) << 56;
        const uint64_t stack[] = {0, caller | signature};
        struct unwind_cursor cursor = {.registers = {[29] = sp | tag, [31] = sp | tag, [32] = 0x400000}};
        unwind_begin(&cursor, &arch_arm64, (const uint8_t *)stack, sizeof stack);
        struct unwind_rule rule = {RULE_OFFSETS, 29, 2, 16, .saved = {{-2, -1}, {29, 30}}};
        assert_int_equal(unwind_step(&cursor, &rule), STEP_CALLER);
        assert_int_equal(cursor.registers[32], caller);
        assert_int_equal(cursor.registers[31], sp + 16);
    }
}

UNIT_TEST(arm64_loses_its_signatures_on_a_stack_at_a_low_address)
{
    const uint64_t caller = 0x7fff12345678, stack[] = {0, caller | UINT64_C(0x2a8) << 44};
    struct unwind_cursor cursor = {.registers = {[31] = STACK, [32] = 0x400000}};
    unwind_begin(&cursor, &arch_arm64, (const uint8_t *)stack, sizeof stack);
    unwind_limit_code(&cursor, UINT64_C(1) << 47);
    struct unwind_rule rule = {RULE_OFFSETS, 31, 2, 16, .saved = {{-2, -1}, {29, 30}}};
    assert_int_equal(unwind_step(&cursor, &rule), STEP_CALLER);
    assert_int_equal(cursor.registers[32], caller);
}

static bool begins_stack(uint16_t machine, const uint32_t code[4], uint32_t entry, uint32_t return_offset)
{
    // The exidx entry of a function that only returns.
    struct library library = library_with(0x80b0b0b0, code, 4 * sizeof *code);
    library.header.e_machine = machine;
    library.header.e_entry = entry;
    struct error error;
    struct elf_image *image = elf_image_copy(&library, sizeof library, "library", &error);
    struct unwind_table *table = unwind_table_load(image);
    bool begins = unwind_table_find(table, CODE + return_offset - 1)->rule.kind == RULE_OUTERMOST;
    unwind_table_free(table);
    elf_image_close(image);
    return begins;
}

UNIT_TEST(fibers_and_the_linker_begin_stacks_and_the_same_code_after_a_call_does_not)
{
    // nop or bl; mov x0, x19; cbnz x0; b
    assert_true(begins_stack(EM_AARCH64, (uint32_t[]){0xd503201f, 0xaa1303e0, 0xb5fffa00, 0x17ffff00}, 0, 4));
    assert_false(
        begins_stack(EM_AARCH64, (uint32_t[]){0x97ffff00, 0xaa1303e0, 0xb5fffa00, 0x17ffff00}, 0, 4));
    // ret; mov x0, #0; bl
    assert_true(begins_stack(EM_AARCH64, (uint32_t[4]){0xd65f03c0, 0xd2800000, 0x97ffff00}, 0, 4));
    // nop or blx r3; movs r0, r4; bne; b
    assert_true(begins_stack(EM_ARM, (uint32_t[]){0xe320f000, 0xe1b00004, 0x1affff00, 0xeaffff00}, 0, 4));
    assert_false(begins_stack(EM_ARM, (uint32_t[]){0xe12fff33, 0xe1b00004, 0x1affff00, 0xeaffff00}, 0, 4));
    // mov r0, sp; bl; bx r0
    const uint32_t start[4] = {0xe1a0000d, 0xebffff00, 0xe12fff10};
    assert_true(begins_stack(EM_ARM, start, CODE, 8));
    assert_false(begins_stack(EM_ARM, start, 0, 8));
}

UNIT_MAIN(cmocka_unit_test(fibers_and_the_linker_begin_stacks_and_the_same_code_after_a_call_does_not),
          cmocka_unit_test(arm64_loses_its_signatures_on_a_stack_at_a_low_address),
          cmocka_unit_test(each_kind_of_exidx_entry_gives_its_frame),
          cmocka_unit_test(every_instruction_of_a_prologue_and_an_epilogue_finds_the_caller),
          cmocka_unit_test(a_frame_pointer_is_not_used_before_it_is_set),
          cmocka_unit_test(code_without_a_table_is_followed_to_its_return_but_not_into_the_next_function),
          cmocka_unit_test(arm64_loses_its_signatures_and_tags_with_every_size_of_address))

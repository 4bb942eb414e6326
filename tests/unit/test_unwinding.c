#include <dwarf.h>

#include "common/unwind/eh_frame.h"
#include "common/unwind/expression.h"
#include "daemon/recorder/code/address_space.h"
#include "daemon/recorder/sampling/backlog.h"
#include "tests/unit/unit.h"

#define STACK_START UINT64_C(0x7ffff0001000)

static struct unwind_cursor cursor_on(const struct arch *arch, const uint64_t *stack, size_t words)
{
    struct unwind_cursor cursor = {0};
    cursor.registers[arch->sp] = STACK_START;
    cursor.registers[arch->pc] = 0x555500001000;
    unwind_begin(&cursor, arch, (const uint8_t *)stack, words * sizeof *stack);
    return cursor;
}

UNIT_TEST(an_epilogue_that_has_popped_a_register_still_finds_its_caller)
{
    // After "pop rbp" the table still has rbp at CFA-16, which is now below the stack pointer.
    const uint64_t stack[] = {0x4242};
    struct unwind_rule rule = {RULE_OFFSETS, 7, 2, 8, .saved = {{-2, -1}, {6, 16}}};
    struct unwind_cursor cursor = cursor_on(&arch_x86_64, stack, COUNT_OF(stack));
    cursor.registers[6] = 0x1234;
    assert_int_equal(unwind_step(&cursor, &rule), STEP_CALLER);
    assert_int_equal(unwind_address(&cursor), 0x4241);
    assert_int_equal(cursor.registers[6], 0x1234);
    assert_int_equal(unwind_step(&cursor, &rule), STEP_PAST_COPY);
}

UNIT_TEST(arm64_finds_its_stack_pointer_again_after_a_frame_pointer_step)
{
    // The leaf keeps its pair at the bottom of 32 bytes, and its caller at the bottom of 48. Returns are
    // signed.
    const uint64_t stack[] = {STACK_START + 32, 0x002a555500002000, 0, 0, 0, 0x0051555500003000};
    struct unwind_rule none = {.kind = RULE_NONE},
                       caller = {RULE_OFFSETS, 31, 2, 48, .saved = {{-6, -5}, {29, 30}}};
    struct unwind_cursor cursor = cursor_on(&arch_arm64, stack, COUNT_OF(stack));
    cursor.registers[29] = STACK_START;
    assert_int_equal(unwind_step(&cursor, &none), STEP_CALLER);
    assert_int_equal(cursor.registers[32], 0x555500002000);
    assert_int_equal(unwind_step(&cursor, &caller), STEP_CALLER);
    assert_int_equal(cursor.registers[32], 0x555500003000);
    assert_int_equal(cursor.registers[31], STACK_START + 32 + 48);
    assert_true(cursor.inferred);
}

UNIT_TEST(a_rule_that_does_not_climb_ends_the_stack)
{
    const uint64_t stack[] = {0};
    struct unwind_rule stays = rule_at_entry(&arch_arm64);
    struct unwind_cursor cursor = cursor_on(&arch_arm64, stack, COUNT_OF(stack));
    cursor.registers[30] = 0x555500002000;
    assert_int_equal(unwind_step(&cursor, &stays), STEP_CALLER);
    assert_int_equal(unwind_step(&cursor, &stays), STEP_BAD_FRAME);
}

UNIT_TEST(expressions_compute_and_refuse_what_they_cannot)
{
    const uint64_t stack[] = {7, 40};
    struct unwind_cursor cursor = cursor_on(&arch_x86_64, stack, COUNT_OF(stack));
    uint64_t value;
    const Dwarf_Op sum[] = {{.atom = DW_OP_breg7, .number = 8},
                            {.atom = DW_OP_deref},
                            {.atom = DW_OP_lit1},
                            {.atom = DW_OP_dup},
                            {.atom = DW_OP_shl},
                            {.atom = DW_OP_plus}};
    assert_int_equal(expression_value(&cursor, sum, COUNT_OF(sum), 0, &value), STEP_CALLER);
    assert_int_equal(value, 42);

    const Dwarf_Op outside[] = {{.atom = DW_OP_breg7, .number = 9}, {.atom = DW_OP_deref}};
    assert_int_equal(expression_value(&cursor, outside, COUNT_OF(outside), 0, &value), STEP_PAST_COPY);
    assert_int_equal(expression_value(&cursor, &(Dwarf_Op){.atom = DW_OP_plus}, 1, 0, &value), STEP_NO_RULE);
    assert_int_equal(expression_value(&cursor, &(Dwarf_Op){.atom = DW_OP_breg31}, 1, 0, &value),
                     STEP_NO_RULE);
}

UNIT_TEST(an_address_space_agrees_with_a_page_table_under_random_mappings)
{
    enum {
        PAGES = 64
    };
    uint64_t offsets[PAGES] = {0}, seed = 2;
    struct address_space space = {0};
    for (uint64_t step = 1; step < 3000; step++) {
        uint64_t start = unit_random(&seed) % PAGES, end = start + 1 + unit_random(&seed) % 9;
        end = MIN(end, PAGES);
        address_space_map(&space, (struct mapping){start, end, step * PAGES, NULL});
        for (uint64_t page = 0; page < PAGES; page++) {
            if (page >= start && page < end)
                offsets[page] = step * PAGES + page - start;
            const struct mapping *mapping = address_space_find(&space, page);
            assert_int_equal(mapping ? mapping->offset + page - mapping->start : 0, offsets[page]);
        }
    }
    address_space_clear(&space);
}

UNIT_TEST(a_full_backlog_refuses_samples_and_still_takes_task_records)
{
    static uint8_t stack[60000] = {42};
    struct pending_record sample = {
        .record = {.type = PERF_RECORD_SAMPLE, .sample = {.stack = stack, .stack_size = sizeof stack}}};
    struct backlog backlog = {0};
    while (backlog_push(&backlog, &sample))
        sample.record.time++;
    assert_in_range(backlog.bytes, 47 << 20, 49 << 20);
    assert_true(backlog_push(&backlog, &(struct pending_record){.record.type = PERF_RECORD_FORK}));

    stack[0] = 0;
    for (uint64_t time = 0; time < sample.record.time; time++, backlog_pop(&backlog)) {
        assert_int_equal(backlog_peek(&backlog)->record.time, time);
        assert_int_equal(backlog_peek(&backlog)->record.sample.stack[0], 42);
    }
    assert_int_equal(backlog_peek(&backlog)->record.type, PERF_RECORD_FORK);
    backlog_clear(&backlog);
}

// In this program, which has code of the product's, of cmocka's and perhaps of a sanitizer's.
UNIT_TEST(plain_rules_are_those_that_libdw_gives)
{
    struct error error;
    struct elf_image *image = must_allocate(elf_image_open_path("/proc/self/exe", &error));
    const struct arch *arch = arch_for_elf_machine(elf_image_header(image)->e_machine);
    Elf *elf = elf_image_eh_frame_handle(image);
    Dwarf_CFI *table = dwarf_getcfi_elf(elf);
    size_t plain = 0, others = 0;
    for (uint64_t address = 0; address < 8 << 20; address += 3) {
        Dwarf_Frame *frame;
        struct unwind_rule quick;
        uint64_t start;
        if (!eh_frame_rule(image, arch, address, &quick)) {
            others += elf_image_function_start(image, address, &start);
            continue;
        }
        assert_int_equal(dwarf_cfi_addrframe(table, address, &frame), 0);
        struct unwind_rule slow = rule_from_frame(arch, frame);
        assert_int_equal(quick.kind, slow.kind);
        assert_int_equal(quick.cfa_register, slow.cfa_register);
        assert_int_equal(quick.cfa_offset, slow.cfa_offset);
        assert_int_equal(quick.saved_count, slow.saved_count);
        assert_memory_equal(&quick.saved, &slow.saved, sizeof quick.saved);
        plain++;
    }
    assert_true(plain > 1000 && others < plain / 5);
    dwarf_cfi_end(table);
    elf_end(elf);
    elf_image_close(image);
}

UNIT_MAIN(cmocka_unit_test(plain_rules_are_those_that_libdw_gives),
          cmocka_unit_test(an_epilogue_that_has_popped_a_register_still_finds_its_caller),
          cmocka_unit_test(arm64_finds_its_stack_pointer_again_after_a_frame_pointer_step),
          cmocka_unit_test(a_rule_that_does_not_climb_ends_the_stack),
          cmocka_unit_test(expressions_compute_and_refuse_what_they_cannot),
          cmocka_unit_test(an_address_space_agrees_with_a_page_table_under_random_mappings),
          cmocka_unit_test(a_full_backlog_refuses_samples_and_still_takes_task_records))

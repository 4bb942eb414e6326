#include "common/unwind/table.h"

#include <string.h>

#include "common/base/hash.h"
#include "common/base/map.h"
#include "common/base/vec.h"
#include "common/symbols/debug_sections.h"
#include "common/unwind/arm_code.h"
#include "common/unwind/eh_frame.h"
#include "common/unwind/exidx.h"
#include "common/unwind/function_list.h"
#include "common/unwind/go_table.h"
#include "common/unwind/stack_start.h"

enum {
    // About 8 MB. Past it the cache starts again.
    MAX_ADDRESSES = 1 << 18,
    // Entry code is a few instructions of assembly, and the dynamic linker's has no unwind table.
    ENTRY_CODE_SIZE = 96,
};

struct unwind_table {
    const struct elf_image *image;
    const struct arch *arch;
    Elf *elf, *eh_frame_elf;
    Dwarf_CFI *eh_frame;
    struct debug_sections own, mini; // for .debug_frame: the file's or its debug file's, and MiniDebugInfo's
    struct go_table go;
    function_list unindexed;
    struct map site_numbers; // by file offset, counted from 1
    struct map by_checksum;  // the same numbers
    // Many addresses share each, so these stay in the processor's cache.
    VEC(struct unwind_site) sites;
};

// libdw indexes entries as it passes them, and a search for an address that none covers passes them all.
static void index_all_entries(Dwarf_CFI *entries)
{
    Dwarf_Frame *frame;
    if (dwarf_cfi_addrframe(entries, UINT64_MAX - 1, &frame) == 0)
        free(frame);
}

static void load_debug_frame(struct debug_sections *sections, const struct elf_image *image)
{
    const struct elf_image *holder = elf_image_holder_of(image, ELF_DEBUG_FRAME);
    if (holder)
        *sections = debug_sections_open(holder, DEBUG_FRAMES);
    index_all_entries(dwarf_getcfi(sections->dwarf));
}

static bool find_own_frame(const struct unwind_table *table, uint64_t address, Dwarf_Frame **frame)
{
    return dwarf_cfi_addrframe(table->eh_frame, address, frame) == 0 ||
           dwarf_cfi_addrframe(dwarf_getcfi(table->own.dwarf), address, frame) == 0;
}

struct unwind_table *unwind_table_load(const struct elf_image *image)
{
    struct unwind_table *table = NEW(struct unwind_table);
    table->image = image;
    table->arch = arch_for_elf_machine(elf_image_header(image)->e_machine);
    if (!table->arch)
        return table;

    table->elf = elf_image_handle(image);
    table->eh_frame_elf = elf_image_eh_frame_handle(image);
    table->eh_frame = dwarf_getcfi_elf(table->eh_frame_elf);
    if (!elf_image_has_frame_index(image)) {
        index_all_entries(table->eh_frame);
        table->unindexed = function_list_read(table->elf);
    }
    load_debug_frame(&table->own, image);
    table->go = go_table_load(table->elf);
    const char *damage;
    const struct elf_image *mini = elf_image_mini_debug_info(image, &damage);
    if (mini)
        load_debug_frame(&table->mini, mini);
    return table;
}

const char *unwind_table_damage(const struct unwind_table *table)
{
    return table->own.damage ? table->own.damage : table->mini.damage;
}

static size_t signal_registers_at(const struct unwind_table *table, uint64_t address)
{
    uint8_t code[8];
    return elf_image_read(table->image, address, code, sizeof code) ? arch_signal_registers(table->arch, code)
                                                                    : 0;
}

// A return address is looked up one byte early, and a sample may fall on either of the two instructions.
static size_t find_signal_registers(const struct unwind_table *table, uint64_t address)
{
    if (address % 2)
        return signal_registers_at(table, address + 1);
    size_t offset = signal_registers_at(table, address);
    return offset ? offset : signal_registers_at(table, address - 4);
}

// Some linkers give a library the start of its text as an entry point, so that proves nothing by itself.
static bool is_entry_code(const struct unwind_table *table, uint64_t address)
{
    uint64_t entry = elf_image_header(table->image)->e_entry & table->arch->code_mask;
    return elf_image_can_start(table->image) && address - entry < ENTRY_CODE_SIZE;
}

// Only a return address is looked up at an odd one.
static bool is_stopped_arm_code(const struct unwind_table *table, uint64_t address)
{
    return table->arch == &arch_arm && address % 2 == 0;
}

static struct unwind_rule find_arm_rule(const struct unwind_table *table, uint64_t address)
{
    struct address_range covered;
    struct unwind_rule rule = exidx_find(table->image, address, &covered);
    if (is_stopped_arm_code(table, address))
        rule = arm_code_rule(table->image, address, &rule, covered);
    if (rule.kind != RULE_NONE || is_entry_code(table, address))
        return rule;
    uint8_t code[8];
    uint64_t next = address + address % 2;
    if (elf_image_read(table->image, next, code, sizeof code) && arch_is_thread_exit(table->arch, code))
        return (struct unwind_rule){.kind = RULE_OUTERMOST};
    return arm_code_inferred_rule(table->image, next);
}

static struct unwind_rule find_rule(const struct unwind_table *table, uint64_t address)
{
    // Before the tables: where a kernel describes its trampoline, it does so as an ordinary frame.
    size_t signal_registers = arch_is_x86(table->arch) ? 0 : find_signal_registers(table, address);
    if (signal_registers)
        return (struct unwind_rule){.kind = RULE_SIGNAL_RETURN, .cfa_offset = (int32_t)signal_registers};

    // What ends a fiber has no table, or begins a function. Asking last leaves the code's pages unread.
    struct unwind_rule plain;
    bool is_start = is_linker_start(table->image, table->arch, address);
    if (!is_start && !table->go.count && eh_frame_rule(table->image, table->arch, address, &plain))
        return plain;
    if (is_start || is_fiber_end(table->image, table->arch, address + 1))
        return (struct unwind_rule){.kind = RULE_OUTERMOST};
    struct unwind_rule by_go = go_table_rule(&table->go, table->image, table->arch, address);
    if (by_go.kind != RULE_NONE)
        return by_go;

    Dwarf_Frame *frame;
    if (find_own_frame(table, address, &frame) ||
        dwarf_cfi_addrframe(dwarf_getcfi(table->mini.dwarf), address, &frame) == 0) {
        struct unwind_rule rule = rule_from_frame(table->arch, frame);
        return is_stopped_arm_code(table, address) && rule.kind == RULE_OFFSETS && !rule.has_dex_pc
                   ? arm_code_epilogue_rule(table->image, address, &rule)
                   : rule;
    }

    // glibc's clone leaves its system call out of the table, since the child has no caller. The parent, whose
    // time in the kernel is charged there, still has the frame that it had just before.
    static const uint8_t x86_syscall[] = {0x0f, 0x05};
    uint8_t before[sizeof x86_syscall];
    if (table->arch == &arch_x86_64 &&
        elf_image_read(table->image, address - sizeof before, before, sizeof before) &&
        memcmp(before, x86_syscall, sizeof before) == 0 &&
        find_own_frame(table, address - sizeof before - 1, &frame))
        return rule_from_frame(table->arch, frame);

    struct address_range plt;
    if (elf_image_find_plt(table->image, address, &plt))
        return rule_at_entry(table->arch);
    struct unwind_rule rule = table->arch == &arch_arm ? find_arm_rule(table, address) : rule_none;
    if (rule.kind != RULE_NONE)
        return rule;
    return (struct unwind_rule){.kind = is_entry_code(table, address) ? RULE_OUTERMOST : RULE_NONE};
}

static void forget_sites(struct unwind_table *table)
{
    VEC_EACH (site, &table->sites)
        rule_free(&site->rule);
    VEC_FREE(&table->sites);
    map_free(&table->site_numbers);
    map_free(&table->by_checksum);
}

// Equal sites that differ in their padding only cost a repeat. A rule that owns memory equals no other.
static size_t intern_site(struct unwind_table *table, const struct unwind_site *site)
{
    const uint8_t *bytes = (const uint8_t *)site;
    uint64_t checksum = hash_bytes(0, bytes, sizeof *site);
    size_t number = map_get(&table->by_checksum, checksum);
    if (number && memcmp((const uint8_t *)&table->sites.items[number - 1], bytes, sizeof *site) == 0)
        return number;
    VEC_PUSH(&table->sites, *site);
    map_put(&table->by_checksum, checksum, table->sites.count);
    return table->sites.count;
}

static __attribute__((noinline)) size_t add_site(struct unwind_table *table, uint64_t file_offset)
{
    if (table->site_numbers.count == MAX_ADDRESSES)
        forget_sites(table);
    struct unwind_site site = {0};
    uint64_t address = file_offset;
    if (elf_image_address(table->image, file_offset, &address) && table->arch)
        site.rule = find_rule(table, address);
    // No call led to a trampoline, so the byte before it is another function's.
    if (site.rule.kind == RULE_SIGNAL_RETURN)
        address += address % 2;
    // Nor did one lead to the code that ends a fiber, which glibc has as a function of its own.
    if (site.rule.kind == RULE_OUTERMOST && is_fiber_end(table->image, table->arch, address + 1))
        address++;
    site.bias = address - file_offset;
    size_t number = intern_site(table, &site);
    map_put(&table->site_numbers, file_offset, number);
    return number;
}

const struct unwind_site *unwind_table_find(struct unwind_table *table, uint64_t file_offset)
{
    size_t number = map_get(&table->site_numbers, file_offset);
    if (!number)
        number = add_site(table, file_offset);
    return &table->sites.items[number - 1];
}

uint64_t unwind_table_function_start(const struct unwind_table *table, uint64_t address)
{
    uint64_t start;
    return table && (elf_image_function_start(table->image, address, &start) ||
                     function_list_find_start(&table->unindexed, address, &start) ||
                     go_table_function_start(&table->go, address, &start))
               ? start
               : address;
}

bool unwind_table_is_go(const struct unwind_table *table)
{
    return table && table->go.count;
}

void unwind_table_trim(struct unwind_table *table, size_t in_use)
{
    if (table && table->site_numbers.count > 2 * in_use)
        forget_sites(table);
}

void unwind_table_free(struct unwind_table *table)
{
    if (!table)
        return;
    forget_sites(table);
    dwarf_cfi_end(table->eh_frame);
    debug_sections_close(&table->own);
    debug_sections_close(&table->mini);
    elf_end(table->eh_frame_elf);
    elf_end(table->elf);
    VEC_FREE(&table->unindexed);
    free(table);
}

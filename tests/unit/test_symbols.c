#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/symbols/jit_map.h"
#include "common/symbols/kernel_symbols.h"
#include "tests/unit/unit.h"

static const char *name_at(const struct symbol_table *table, uint64_t address)
{
    const struct symbol *symbol = symbol_table_find(table, address);
    return symbol ? symbol->name : "";
}

UNIT_TEST(an_address_gets_the_best_name_that_covers_it_and_never_a_neighbours)
{
    const struct symbol symbols[] = {
        {0x300, 0x1000, true, false, 0, "unsized"}, {0x100, 0x40, false, true, 0, "__libc_malloc"},
        {0x100, 0x40, false, false, 0, "malloc"},   {0x110, 0x1000, true, false, 0, "label_inside"},
        {0x400, 0x100, false, true, 0, "outer"},    {0x410, 0x10, false, false, 0, "inner"},
    };
    struct symbol_table table = {0};
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        VEC_PUSH(&table.symbols, symbols[i]);
    symbol_table_finish(&table);

    assert_string_equal(name_at(&table, 0xff), "");
    assert_string_equal(name_at(&table, 0x13f), "malloc");
    assert_string_equal(name_at(&table, 0x140), "");
    assert_string_equal(name_at(&table, 0x3ff), "unsized");
    assert_string_equal(name_at(&table, 0x415), "inner");
    assert_string_equal(name_at(&table, 0x420), "outer");
    assert_string_equal(name_at(&table, 0x500), "");
    symbol_table_free(&table);
}

UNIT_TEST(symbols_are_sorted_whichever_bits_of_their_addresses_differ)
{
    for (int shift = 0; shift <= 54; shift++) {
        struct symbol_table table = {0};
        for (uint64_t i = 0; i < 1009; i++)
            VEC_PUSH(&table.symbols,
                     (struct symbol){(i * 389 % 1009) << shift | (i == 7 && shift), 1, .name = "f"});
        symbol_table_finish(&table);
        assert_int_equal(table.symbols.count, 1009);
        for (size_t i = 0; i < table.symbols.count; i++)
            assert_int_equal(table.symbols.items[i].address >> shift, i);
        symbol_table_free(&table);
    }
}

static struct kernel_symbols *load_kernel_symbols(FILE *file, struct error *error)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));
    fflush(file);
    struct kernel_symbols *symbols = kernel_symbols_load(path, error);
    fclose(file);
    return symbols;
}

UNIT_TEST(kernel_names_are_found_across_blocks_and_in_unsorted_modules)
{
    const uint64_t text = 0xffffffff81000000, modules = 0xffffffc000a00000;
    FILE *file = tmpfile();
    for (int i = 0; i < 5000; i++)
        fprintf(file, "%016llx T __alias_%d\n%016llx t function_%d\n", text + i * 64ULL, i, text + i * 64ULL,
                i);
    fprintf(file, "%016llx D data\n", text + 32ULL);
    for (int i = 2000; i-- > 0;)
        fprintf(file, "%016llx t in_module_%d\t[module]\n", modules + i * 7 % 2000 * 64ULL, i * 7 % 2000);
    struct error error;
    struct kernel_symbols *symbols = load_kernel_symbols(file, &error);

    for (int i = 0; i < 2000; i++) {
        char name[32];
        snprintf(name, sizeof name, "function_%d", i);
        assert_string_equal(kernel_symbols_find(symbols, text + i * 64 + 63).name, name);
        snprintf(name, sizeof name, "in_module_%d", i);
        assert_string_equal(kernel_symbols_find(symbols, modules + i * 64).name, name);
    }
    assert_string_equal(kernel_symbols_find(symbols, text - 1).name, "");
    assert_string_equal(kernel_symbols_find(symbols, modules + (1 << 20)).name, "");
    kernel_symbols_free(symbols);
}

UNIT_TEST(hidden_kernel_addresses_are_an_error_and_not_a_name)
{
    FILE *file = tmpfile();
    fputs("0000000000000000 T _stext\n0000000000000000 t schedule\n", file);
    struct error error;
    assert_null(load_kernel_symbols(file, &error));
    assert_non_null(strstr(error.message, "kptr_restrict"));
}

struct growing_map {
    FILE *file;
    struct jit_map *map;
    uint64_t now;
};

// Each text is written within the next second.
static void append(struct growing_map *growing, const char *text)
{
    fseek(growing->file, 0, SEEK_END);
    fputs(text, growing->file);
    fflush(growing->file);
    struct jit_reading reading = {ftell(growing->file), growing->now, growing->now + NS_PER_SECOND, 0, false};
    jit_map_update(growing->map, growing->file, reading);
    growing->now += 2 * NS_PER_SECOND;
}

static void assert_named(struct growing_map *growing, uint64_t address, double seconds, const char *expected)
{
    struct jit_candidates found = {0};
    jit_site site = jit_map_site(growing->map, address, (uint64_t)(seconds * NS_PER_SECOND));
    jit_map_name_site(growing->map, site, &found);
    char *name = jit_candidates_join(&found);
    assert_string_equal(name, expected);
    free(name);
}

UNIT_TEST(a_jit_map_is_read_as_it_grows_and_names_an_address_by_its_time)
{
    struct growing_map growing = {tmpfile(), jit_map_new(), 0};
    append(&growing, "1ff0 20 across pages\nffffffffffffff00 200 wraps\n3000 10 first\n");
    assert_named(&growing, 0x200f, 1.5, "across pages");
    assert_named(&growing, 0x2010, 1.5, "");
    assert_named(&growing, UINT64_MAX - 1, 1.5, "");

    append(&growing, "2000 8 newer\n5000 8 one\n5000 8 another\n3000 10 half wri");
    assert_named(&growing, 0x2004, 1.5, "across pages");
    assert_named(&growing, 0x2004, 2.5, "across pages or newer");
    assert_named(&growing, 0x2004, 3.5, "newer");
    assert_named(&growing, 0x5000, 1.5, "one or another");
    assert_named(&growing, 0x5000, 3.5, "another");
    assert_named(&growing, 0x3000, 3.5, "first");

    // That line had been waiting in a buffer, while its code may have run.
    append(&growing, "tten\n");
    assert_named(&growing, 0x3000, 3.5, "first or half written");
    assert_named(&growing, 0x3000, 5.5, "half written");
    jit_map_free(growing.map);
    fclose(growing.file);
}

UNIT_TEST(a_jit_map_that_is_written_again_names_only_code_that_it_can_have_seen)
{
    struct growing_map growing = {tmpfile(), jit_map_new(), NS_PER_SECOND};
    append(&growing, "1000 8 stays\n2000 8 goes\n3000 8 old\n");
    assert_int_equal(ftruncate(fileno(growing.file), 0), 0);
    append(&growing, "1000 8 stays\n3000 8 new\n4000 8 added since the first edition\n");
    assert_named(&growing, 0x1000, 2.5, "stays");
    assert_named(&growing, 0x2000, 2.5, "goes");
    assert_named(&growing, 0x2000, 4.5, "");
    assert_named(&growing, 0x3000, 2.5, "old or new");
    assert_named(&growing, 0x4000, 2.5, "added since the first edition");
    jit_map_free(growing.map);
    fclose(growing.file);
}

UNIT_MAIN(cmocka_unit_test(an_address_gets_the_best_name_that_covers_it_and_never_a_neighbours),
          cmocka_unit_test(symbols_are_sorted_whichever_bits_of_their_addresses_differ),
          cmocka_unit_test(kernel_names_are_found_across_blocks_and_in_unsorted_modules),
          cmocka_unit_test(hidden_kernel_addresses_are_an_error_and_not_a_name),
          cmocka_unit_test(a_jit_map_is_read_as_it_grows_and_names_an_address_by_its_time),
          cmocka_unit_test(a_jit_map_that_is_written_again_names_only_code_that_it_can_have_seen))

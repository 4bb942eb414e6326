#include <stdio.h>
#include <string.h>
#include <unistd.h>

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
        {0x300, 0x1000, true, false, "unsized"}, {0x100, 0x40, false, true, "__libc_malloc"},
        {0x100, 0x40, false, false, "malloc"},   {0x110, 0x1000, true, false, "label_inside"},
        {0x400, 0x100, false, true, "outer"},    {0x410, 0x10, false, false, "inner"},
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

static bool append_and_update(struct jit_map *map, FILE *file, const char *text)
{
    fseek(file, 0, SEEK_END);
    fputs(text, file);
    fflush(file);
    return jit_map_update(map, file, false);
}

UNIT_TEST(a_jit_map_is_read_as_it_grows_and_later_code_replaces_earlier)
{
    FILE *file = tmpfile();
    struct jit_map *map = jit_map_new();
    assert_false(
        append_and_update(map, file, "1ff0 20 across pages\nffffffffffffff00 200 wraps\n3000 10 half wri"));
    assert_string_equal(jit_map_find(map, 0x200f)->name, "across pages");
    assert_null(jit_map_find(map, 0x2010));
    assert_null(jit_map_find(map, 0x3000));
    assert_null(jit_map_find(map, UINT64_MAX - 1));

    assert_false(append_and_update(map, file, "tten\n"));
    assert_string_equal(jit_map_find(map, 0x3000)->name, "half written");
    assert_true(append_and_update(map, file, "2000 8 newer\n"));
    assert_string_equal(jit_map_find(map, 0x2004)->name, "newer");
    rewind(file);
    fputs("5000 10 from a file that was written again, and is now longer than it was before, by a good "
          "margin\n",
          file);
    fflush(file);
    assert_true(jit_map_update(map, file, false));
    assert_non_null(jit_map_find(map, 0x5000));
    assert_null(jit_map_find(map, 0x2004));
    jit_map_free(map);
    fclose(file);
}

UNIT_MAIN(cmocka_unit_test(an_address_gets_the_best_name_that_covers_it_and_never_a_neighbours),
          cmocka_unit_test(symbols_are_sorted_whichever_bits_of_their_addresses_differ),
          cmocka_unit_test(kernel_names_are_found_across_blocks_and_in_unsorted_modules),
          cmocka_unit_test(hidden_kernel_addresses_are_an_error_and_not_a_name),
          cmocka_unit_test(a_jit_map_is_read_as_it_grows_and_later_code_replaces_earlier))

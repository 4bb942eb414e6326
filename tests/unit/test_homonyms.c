#include "common/symbols/homonyms.h"
#include "tests/unit/unit.h"

UNIT_TEST(a_functions_parts_and_copies_get_its_source_and_never_make_it_two)
{
    // Unit 0 is a global, unless the linker made it local.
    static const struct {
        const char *name;
        unsigned unit;
        bool global;
        const char *source;
    } cases[] = {
        {"step.cold", 2, false, "b.c"},
        {"step", 1, false, "a.c"},
        {"step.part.0", 1, false, "a.c"},
        {"step", 2, false, "b.c"},
        {"shared", 0, true, ""},
        {"shared.cold", 1, false, ""},
        {"shared.isra.0", 2, false, ""},
        {"hidden", 0, false, ""},
        {"hidden.part.0", 1, false, ""},
        {"by_gold", 2, false, ""},
        {"by_gold.cold", 1, false, ""},
        {"gone.isra.0", 1, false, ""},
        {"gone.constprop.0", 1, false, ""},
        {"_ZN1A1fEv.isra.0", 1, false, ""},
        {"_ZN1A1fEv.isra.0", 2, false, ""},
        {"f.lto_priv.0", 0, false, "#1"},
        {"f.lto_priv.1", 0, false, "#2"},
        {"f.lto_priv.1.cold", 1, false, "#2"},
    };
    struct homonyms homonyms = {0};
    VEC_PUSH(&homonyms.files, "src/a.c");
    VEC_PUSH(&homonyms.files, "b.c");
    struct symbol_table table = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        VEC_PUSH(&table.symbols, (struct symbol){i, 1, false, cases[i].global, cases[i].unit, cases[i].name});
    symbol_table_finish(&table);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *source = homonyms_source(&homonyms, &table, symbol_table_find(&table, i));
        assert_string_equal(source ? source : "", cases[i].source);
        free(source);
    }
    symbol_table_free(&table);
    homonyms_free(&homonyms);
}

UNIT_MAIN(cmocka_unit_test(a_functions_parts_and_copies_get_its_source_and_never_make_it_two))

#include <stdio.h>
#include <string.h>

#include "client/text/names.h"
#include "common/base/memory.h"
#include "common/base/text.h"
#include "tests/unit/unit.h"

static void assert_name(struct demangler *demangler, const char *symbol, const char *expected)
{
    char *name = name_from_symbol(demangler, symbol);
    assert_string_equal(name, expected);
    free(name);
}

UNIT_TEST(symbols_become_bare_names)
{
    static const char *const cases[][2] = {
        {"main", "main"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"memcpy@plt", "memcpy@plt"},
        {"f.constprop.0.isra.12.cold", "f"},
        {"f.part.3.lto_priv.0", "f"},
        {"f.__uniq.1234567890.llvm.9D1C9369", "f"},
        {"f.cold.1", "f"},
        {".cold", ".cold"},
        {"main.coldStart", "main.coldStart"},
        {"runtime.func.1", "runtime.func.1"},
        {"_ZNK3foo3barEiPKc.isra.0@V1", "foo::bar(int, char const*) const"},
        {"_Znot_mangled", "_Znot_mangled"},
        {"_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write"},
        {"_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE", "core::ptr::drop_in_place<u8>"},
        {"_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar"},
    };
    struct demangler demangler = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_name(&demangler, cases[i][0], cases[i][1]);
}

// A type nested 35 deep, each level naming the one below it twice. The caller frees it.
static char *doubling_type(void)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    char *type = xstrdup("S_IiiE");
    for (int level = 0; level < 35; level++) {
        char *outer = xasprintf("S_I%sS%c_E", type, digits[level]);
        free(type);
        type = outer;
    }
    return type;
}

UNIT_TEST(a_symbol_with_an_enormous_name_stays_mangled)
{
    struct demangler demangler = {0};
    char *type = doubling_type(), *symbol = xasprintf("_Z1f1A%s", type);
    assert_name(&demangler, symbol, symbol);
    assert_int_equal(demangler.stalls, 0);
    assert_name(&demangler, "_Z1f1AS_IS_IiiES0_E", "f(A, A<A<int, int>, A<int, int> >)");
    free(symbol);
    free(type);
}

UNIT_TEST(a_symbol_that_stalls_without_output_stays_mangled)
{
    // A pack expansion is searched before any of it is printed, and so is a Rust impl's path.
    struct demangler demangler = {0};
    char *type = doubling_type(), *symbol = xasprintf("_Z1f1ADp%s", type);
    const char *binder = "_RNvMINvC1a1bFGzzzzzzzzz_EuEu1f";
    assert_name(&demangler, symbol, symbol);
    assert_name(&demangler, binder, binder);
    assert_int_equal(demangler.stalls, 2);
    assert_name(&demangler, "_Z1fv", "f()");
    free(symbol);
    free(type);
}

UNIT_TEST(a_function_may_be_typed_without_its_parameters)
{
    static const struct {
        const char *name, *typed;
        bool matches;
    } cases[] = {
        {"a::f(int (*)(char)) const &", "a::f", true},
        {"a::f(int)", "a::f(int)", true},
        {"a::f(int)", "a::f(char)", false},
        {"a::f(int)", "f", false},
        {"a::fg(int)", "a::f", false},
        {"(anonymous namespace)::f()", "(anonymous namespace)::f", true},
        {"a::operator()(int)", "a::operator()", true},
        {"operator new(unsigned long)", "new", false},
        {"void sort<int*>(int*)", "sort<int*>", true},
        {"void sort<int*>(int*)", "sort", true},
        {"void qsort<int*>(int*)", "sort", false},
        {"f()::{lambda(int)#1}::operator()(int) const", "f", false},
        {"f", "", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (name_matches(cases[i].name, cases[i].typed) != cases[i].matches)
            fail_msg("'%s' typed as '%s'", cases[i].name, cases[i].typed);
}

UNIT_TEST(shortening_drops_the_innermost_brackets_first)
{
    const char *name = "map<vector<string>, int>::find(key const&)";
    const char *const expected[] = {name, "map<vector<...>, int>::find(key const&)", "map<...>::find(...)",
                                    "map<...find(...)"};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        char *shorter = name_shorten(name, strlen(expected[i]));
        assert_string_equal(shorter, expected[i]);
        free(shorter);
    }
}

UNIT_TEST(a_shortened_name_fits_and_is_valid_text)
{
    static const char *const pieces[] = {"<", ">", "(", ")", "abc", "\xc3\xa9", "\xe2\x82\xac"};
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        char name[256] = "", *end = name;
        for (size_t count = unit_random(&seed) % 60; count > 0; count--)
            end = stpcpy(end, pieces[unit_random(&seed) % COUNT_OF(pieces)]);
        size_t width = 3 + unit_random(&seed) % 40;
        char *shorter = name_shorten(name, width);
        assert_in_range(name_width(shorter), 0, width);
        assert_true(text_is_utf8(shorter));
        free(shorter);
    }
}

UNIT_MAIN(cmocka_unit_test(symbols_become_bare_names),
          cmocka_unit_test(a_symbol_with_an_enormous_name_stays_mangled),
          cmocka_unit_test(a_symbol_that_stalls_without_output_stays_mangled),
          cmocka_unit_test(a_function_may_be_typed_without_its_parameters),
          cmocka_unit_test(shortening_drops_the_innermost_brackets_first),
          cmocka_unit_test(a_shortened_name_fits_and_is_valid_text))

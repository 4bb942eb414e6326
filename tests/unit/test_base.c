#include <string.h>

#include "common/base/map.h"
#include "common/base/memory.h"
#include "common/base/text.h"
#include "tests/unit/unit.h"

UNIT_TEST(map_agrees_with_an_array_under_random_puts_and_removes)
{
    enum {
        KEYS = 300
    };
    uintptr_t expected[KEYS] = {0};
    struct map map = {0};
    uint64_t seed = 1;
    for (int step = 1; step < 20000; step++) {
        size_t key = unit_random(&seed) % KEYS;
        expected[key] = unit_random(&seed) % 2 ? step : 0;
        if (expected[key])
            map_put(&map, (uint64_t)key << 40, expected[key]);
        else
            map_remove(&map, (uint64_t)key << 40);

        size_t present = 0;
        for (size_t i = 0; i < KEYS; i++) {
            assert_int_equal(map_get(&map, (uint64_t)i << 40), expected[i]);
            present += expected[i] != 0;
        }
        assert_int_equal(map.count, present);
    }
    map_free(&map);
}

UNIT_TEST(printable_text_has_no_escape_or_invalid_byte)
{
    char *printable = text_printable("a\x1b[2J\n\xc2\x9b\xff\xc3\xa9");
    assert_string_equal(printable, "a\\x1b[2J\\x0a\\xc2\\x9b\\xff\xc3\xa9");
    free(printable);
}

UNIT_TEST(repair_replaces_cut_overlong_and_surrogate_sequences)
{
    char text[] = "\xe2\x82\xac \xc0\x80 \xed\xa0\x80 \xe2\x82";
    assert_false(text_is_utf8(text));
    assert_string_equal(text_repair_utf8(text), "\xe2\x82\xac ?? ??? ??");
}

UNIT_TEST(numbers_are_whole_unsigned_and_in_range)
{
    uint64_t number;
    assert_true(text_to_number("255", 255, &number));
    assert_int_equal(number, 255);
    const char *const refused[] = {"", "256", "-1", "+1", " 1", "1x", "99999999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_false(text_to_number(refused[i], 255, &number));
}

UNIT_MAIN(cmocka_unit_test(map_agrees_with_an_array_under_random_puts_and_removes),
          cmocka_unit_test(printable_text_has_no_escape_or_invalid_byte),
          cmocka_unit_test(repair_replaces_cut_overlong_and_surrogate_sequences),
          cmocka_unit_test(numbers_are_whole_unsigned_and_in_range))

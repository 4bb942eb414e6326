// Which deep samples stand out by the function that they ran.
#include "daemon/recorder/sampling/outliers.h"

#include <stdlib.h>

#include "tests/unit/unit.h"

enum {
    COUNT = 10 * OUTLIER_RATIO
};

// All values are the same, but for `kinds` others that each come `times` times.
static size_t count_outliers(size_t kinds, size_t times)
{
    uint64_t values[COUNT] = {0};
    for (size_t i = 0; i < kinds * times; i++)
        values[i] = 1 + i % kinds;
    bool *is_outlier = outliers_find(values, COUNT);
    size_t found = 0;
    for (size_t i = 0; i < COUNT; i++) {
        assert_false(is_outlier[i] && !values[i]);
        found += is_outlier[i];
    }
    free(is_outlier);
    return found;
}

UNIT_TEST(a_value_stands_out_until_it_is_common)
{
    assert_int_equal(count_outliers(1, 1), 1);
    assert_int_equal(count_outliers(1, RARE_COUNT), RARE_COUNT);
    assert_int_equal(count_outliers(1, RARE_COUNT + 1), 0);
}

UNIT_TEST(none_stands_out_where_many_are_rare)
{
    assert_int_equal(count_outliers(10, 1), 10);
    assert_int_equal(count_outliers(11, 1), 0);
}

UNIT_MAIN(cmocka_unit_test(a_value_stands_out_until_it_is_common),
          cmocka_unit_test(none_stands_out_where_many_are_rare))

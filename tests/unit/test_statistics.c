#include <math.h>

#include "client/analysis/diff/statistics.h"
#include "common/base/memory.h"
#include "tests/unit/unit.h"

#define assert_near(value, expected, tolerance) assert_true(fabs((value) - (expected)) <= (tolerance))

static struct estimate estimate_of(const double *values, size_t count)
{
    struct observation runs[32];
    for (size_t i = 0; i < count; i++)
        runs[i] = (struct observation){values[i], NAN, 0};
    return statistics_estimate(runs, count);
}

static double normal(uint64_t *seed)
{
    double a = ((double)(unit_random(seed) >> 11) + 1) / 0x1p53,
           b = (double)(unit_random(seed) >> 11) / 0x1p53;
    return sqrt(-2 * log(a)) * cos(2 * M_PI * b);
}

UNIT_TEST(students_tail_agrees_with_the_tables)
{
    static const struct {
        double t, freedom, tail;
    } table[] = {{12.706, 1, 0.05},  {4.303, 2, 0.05}, {2.228, 10, 0.05},    {4.032, 5, 0.01},
                 {4.587, 10, 0.001}, {0.727, 5, 0.5},  {1.960, 10000, 0.05}, {0, 4, 1}};
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        assert_near(statistics_t_tail(table[i].t, table[i].freedom), table[i].tail, table[i].tail / 500);
        assert_near(statistics_t_tail(-table[i].t, table[i].freedom), table[i].tail, table[i].tail / 500);
    }
}

// Both have a variance of 1, so the error is the root of 2/3, with 4 degrees of freedom.
UNIT_TEST(the_margin_is_the_confidence_interval)
{
    struct estimate before = estimate_of((double[]){1, 2, 3}, 3), after = estimate_of((double[]){5, 6, 4}, 3);
    assert_near(statistics_margin(before, after), 2.776 * sqrt(2.0 / 3), 0.001);
    assert_near(statistics_p_value(before, after), 0.0213, 0.0001);
}

UNIT_TEST(holm_multiplies_by_what_is_left_and_keeps_the_order)
{
    double p_values[] = {0.01, 0.04, 0.03, 0.005, 0.9}, expected[] = {0.04, 0.09, 0.09, 0.025, 0.9};
    statistics_adjust(p_values, COUNT_OF(p_values));
    for (size_t i = 0; i < COUNT_OF(p_values); i++)
        assert_near(p_values[i], expected[i], 1e-12);
}

UNIT_TEST(one_disturbed_run_in_eight_does_not_hide_a_change)
{
    struct estimate before = estimate_of((double[]){100, 101, 99, 100, 102, 98, 100, 300}, 8);
    struct estimate after = estimate_of((double[]){110, 111, 109, 110, 112, 108, 110, 110}, 8);
    assert_near(before.value, 100, 1);
    assert_true(statistics_p_value(before, after) < 0.001);
}

// Forty unchanged figures at once, from groups of unequal noise.
UNIT_TEST(noise_alone_raises_an_alarm_about_once_in_twenty)
{
    enum {
        TRIALS = 400,
        FIGURES = 40
    };
    uint64_t seed = 1;
    for (size_t runs = 3; runs <= 12; runs += 3) {
        size_t alarms = 0;
        for (int trial = 0; trial < TRIALS; trial++) {
            double p_values[FIGURES], before[32], after[32], lowest = 1;
            for (size_t figure = 0; figure < FIGURES; figure++) {
                for (size_t run = 0; run < runs; run++)
                    before[run] = normal(&seed), after[run] = 1.5 * normal(&seed);
                p_values[figure] = statistics_p_value(estimate_of(before, runs), estimate_of(after, runs));
            }
            statistics_adjust(p_values, FIGURES);
            for (size_t figure = 0; figure < FIGURES; figure++)
                lowest = fmin(lowest, p_values[figure]);
            alarms += lowest < FALSE_ALARM_RATE;
        }
        assert_in_range(alarms, 1, TRIALS * 8 / 100);
    }
}

UNIT_MAIN(cmocka_unit_test(students_tail_agrees_with_the_tables),
          cmocka_unit_test(the_margin_is_the_confidence_interval),
          cmocka_unit_test(holm_multiplies_by_what_is_left_and_keeps_the_order),
          cmocka_unit_test(one_disturbed_run_in_eight_does_not_hide_a_change),
          cmocka_unit_test(noise_alone_raises_an_alarm_about_once_in_twenty))

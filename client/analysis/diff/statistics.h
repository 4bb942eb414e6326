// Tells a change from noise: whether two groups of runs differ, with many figures tested at once.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// The chance, at most, that a whole comparison calls any unchanged figure changed.
#define FALSE_ALARM_RATE 0.05

// One figure, as one run measured it.
struct observation {
    double value;
    double variance;   // that the run alone can see, as from sampling; NAN if it sees none
    double resolution; // the smallest step that the value can take
};

// A figure over a group of runs.
struct estimate {
    double value;
    double variance; // of `value`; NAN if unknown
    double freedom;  // of `variance`
};

// The mean. From 8 runs up, the highest and the lowest eighth are trimmed as Yuen does, so that one disturbed
// run neither makes nor hides a change. Sorts `runs`, of which there must be some.
struct estimate statistics_estimate(struct observation *runs, size_t count);

// Welch's test, two-sided. NAN if the noise is unknown.
double statistics_p_value(struct estimate before, struct estimate after);

// Half of the difference's 95% confidence interval. NAN if the noise is unknown.
double statistics_margin(struct estimate before, struct estimate after);

// Holm's correction, in place: each becomes the chance of a false alarm anywhere among them all.
void statistics_adjust(double *p_values, size_t count);

// The chance that Student's t is further from 0 than `t`.
double statistics_t_tail(double t, double freedom);

#include "client/analysis/diff/statistics.h"

#include <math.h>

#include "common/base/vec.h"

enum {
    RUNS_FOR_EACH_TRIMMED = 8,
    // With this many degrees of freedom, Student's distribution is the normal one.
    KNOWN_VARIANCE = 10000,
    MAX_FRACTION_TERMS = 500,
    BISECTIONS = 50,
};

static int compare_observations(const void *left, const void *right)
{
    return COMPARE(((const struct observation *)left)->value, ((const struct observation *)right)->value);
}

struct estimate statistics_estimate(struct observation *runs, size_t count)
{
    if (count == 1)
        return (struct estimate){runs->value, runs->variance, KNOWN_VARIANCE};

    qsort(runs, count, sizeof *runs, compare_observations);
    size_t first = count / RUNS_FOR_EACH_TRIMMED, last = count - 1 - first;
    double kept = (double)(last - first + 1), sum = 0, resolution = 0;
    for (size_t i = first; i <= last; i++) {
        sum += runs[i].value;
        resolution = fmax(resolution, runs[i].resolution);
    }
    // The spread is taken with the trimmed runs moved in to the nearest that is kept.
    double centre = (sum + (double)first * (runs[first].value + runs[last].value)) / (double)count;
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += pow(runs[MIN(MAX(i, first), last)].value - centre, 2);
    // Runs that agree to the last sample do so by luck, and are no more exact than one sample.
    return (struct estimate){sum / kept, fmax(squares / (kept - 1), resolution * resolution) / kept,
                             kept - 1};
}

// The regularised incomplete beta function, by Lentz's method on its continued fraction.
static double incomplete_beta(double a, double b, double x)
{
    if (x <= 0 || x >= 1)
        return x > 0;
    bool mirrored = x > (a + 1) / (a + b + 2); // the fraction converges quickly only below this
    if (mirrored) {
        double first = a;
        a = b, b = first, x = 1 - x;
    }
    const double tiny = 1e-300;
    double fraction = 1, c = 1, d = 0;
    for (int i = 1; i <= MAX_FRACTION_TERMS; i++) {
        int m = i / 2;
        double term = i % 2 ? -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
                            : m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m));
        d = 1 + term * d;
        d = 1 / (fabs(d) < tiny ? tiny : d);
        c = 1 + term / c;
        c = fabs(c) < tiny ? tiny : c;
        fraction *= c * d;
        if (fabs(c * d - 1) < 1e-13)
            break;
    }
    double part = exp(lgamma(a + b) - lgamma(a) - lgamma(b) + a * log(x) + b * log1p(-x)) / (a * fraction);
    return mirrored ? 1 - part : part;
}

double statistics_t_tail(double t, double freedom)
{
    return incomplete_beta(freedom / 2, 0.5, freedom / (freedom + t * t));
}

static double critical_t(double freedom)
{
    double low = 0, high = 16; // above the 12.71 of one degree of freedom
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;
        *(statistics_t_tail(middle, freedom) > FALSE_ALARM_RATE ? &low : &high) = middle;
    }
    return high;
}

// Of the difference, by Satterthwaite's approximation.
static double joint_freedom(struct estimate a, struct estimate b)
{
    return pow(a.variance + b.variance, 2) /
           (a.variance * a.variance / a.freedom + b.variance * b.variance / b.freedom);
}

double statistics_p_value(struct estimate before, struct estimate after)
{
    double error = sqrt(before.variance + after.variance);
    if (error > 0)
        return statistics_t_tail((after.value - before.value) / error, joint_freedom(before, after));
    return isnan(error) ? NAN : before.value == after.value;
}

double statistics_margin(struct estimate before, struct estimate after)
{
    double error = sqrt(before.variance + after.variance);
    return error > 0 ? error * critical_t(joint_freedom(before, after)) : error;
}

static int compare_p_values(const void *left, const void *right)
{
    return COMPARE(**(double *const *)left, **(double *const *)right);
}

void statistics_adjust(double *p_values, size_t count)
{
    VEC(double *) ranked = {0};
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(&ranked, &p_values[i]);
    VEC_SORT(&ranked, compare_p_values);
    double highest = 0;
    for (size_t i = 0; i < count; i++) {
        highest = fmax(highest, fmin(1, *ranked.items[i] * (double)(count - i)));
        *ranked.items[i] = highest;
    }
    VEC_FREE(&ranked);
}

#include <math.h>

#include "client/analysis/diff/measure.h"
#include "client/model/lookup.h"

// Of rounding to a whole number.
#define COUNT_DEVIATION 0.29

void measure_has_source(const struct measuring *run, enum figure_kind kind)
{
    run->study->recorded[run->side].items[run->study->recorded[run->side].count - 1] |= 1U << kind;
}

struct figure *measure_time(const struct measuring *run, enum figure_kind kind, const char *name,
                            struct observation observation)
{
    return study_observe(run->study, run->side, study_figure(run->study, kind, name, MEASURE_ITSELF),
                         observation, observation.value);
}

// A percentile's rank varies as a binomial count does, so the times one deviation to each side give its own.
struct observation measure_percentile(const durations *sorted, unsigned percent, uint64_t zero)
{
    double share = percent / 100.0, rank = share * (double)sorted->count,
           deviation = sqrt(rank * (1 - share));
    double low = floor(rank - deviation), high = ceil(rank + deviation);
    double variance =
        low < 1 || high > (double)sorted->count
            ? NAN
            : pow((double)(sorted->items[(size_t)high - 1] - sorted->items[(size_t)low - 1]) / 2, 2);
    return (struct observation){(double)(int64_t)(durations_percentile(sorted, percent) - zero), variance, 0};
}

uint32_t measure_add_repeated(struct study *study, enum figure_kind kind, const char *name)
{
    uint32_t sum = study_place(study, study_figure(study, kind, name, MEASURE_SUM));
    for (enum measure measure = MEASURE_SUM; measure <= MEASURE_COUNT; measure++) {
        struct figure *figure = study_figure(study, kind, name, measure);
        figure->sum = figure->split = sum;
    }
    return sum;
}

// A run by itself takes its count to be a matter of chance, as a Poisson process's is.
uint32_t measure_repeated(const struct measuring *run, enum figure_kind kind, const char *name,
                          durations *walls, uint64_t sum_ns)
{
    VEC_SORT(walls, compare_times);
    double count = (double)walls->count, squares = 0;
    VEC_EACH (ns, walls)
        squares += (double)*ns * (double)*ns;
    const struct observation observations[REPEATED_MEASURES] = {
        {(double)sum_ns, count > 1 ? squares : NAN, 0},
        measure_percentile(walls, 50, 0),
        measure_percentile(walls, 95, 0),
        {count, count > 1 ? count : NAN, COUNT_DEVIATION},
    };
    uint32_t sum = measure_add_repeated(run->study, kind, name);
    for (size_t i = 0; i < REPEATED_MEASURES; i++)
        study_observe(run->study, run->side, &run->study->figures.items[sum + i], observations[i],
                      (double)sum_ns);
    return sum;
}

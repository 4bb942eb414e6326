#include "client/model/frame_budget.h"

#include <string.h>

#include "client/model/lookup.h"

#define ASSUMED_PERIOD_NS (NS_PER_SECOND / 60)
#define SHORTEST_PERIOD_NS (2 * NS_PER_MS)

enum {
    PERIODS_NEAR_A_FRAME = 9
};

uint64_t durations_percentile(const durations *sorted, unsigned percent)
{
    return sorted->count ? sorted->items[percentile_place(sorted->count, percent)] : 0;
}

uint64_t durations_take_median(durations *values)
{
    VEC_SORT(values, compare_times);
    uint64_t median = durations_percentile(values, 50);
    VEC_FREE(values);
    return median;
}

static series find_periods(const struct timeline *timeline)
{
    series periods = {0};
    VEC_EACH (counter, &timeline->counters) {
        if (periods.count || strcmp(counter->name, "VSYNC-app") != 0)
            continue;
        for (size_t i = 1; i < counter->points.count; i++) {
            uint64_t tick = counter->points.items[i].time_ns;
            uint64_t period = tick - counter->points.items[i - 1].time_ns;
            if (period >= SHORTEST_PERIOD_NS && period <= LONGEST_PERIOD_NS)
                VEC_PUSH(&periods, ((struct point){tick, period}));
        }
    }
    return periods;
}

static uint64_t median_period(const series *periods, size_t first, size_t count)
{
    durations values = {0};
    for (size_t i = first; i < MIN(first + count, periods->count); i++)
        VEC_PUSH(&values, periods->items[i].value);
    return durations_take_median(&values);
}

struct frame_budget frame_budget_find(const struct timeline *timeline, uint64_t given_ns)
{
    if (given_ns)
        return (struct frame_budget){BUDGET_GIVEN, given_ns, {0}};
    series periods = find_periods(timeline);
    return periods.count
               ? (struct frame_budget){BUDGET_FROM_VSYNC, median_period(&periods, 0, periods.count), periods}
               : (struct frame_budget){BUDGET_ASSUMED, ASSUMED_PERIOD_NS, periods};
}

// A display changes its rate as it goes.
uint64_t frame_budget_at(const struct frame_budget *budget, uint64_t time_ns)
{
    uint64_t usual = budget->usual_ns;
    if (budget->origin != BUDGET_FROM_VSYNC)
        return usual;
    size_t next = FIRST_FROM(&budget->periods, time_ns);
    uint64_t near =
        median_period(&budget->periods, next - MIN(next, PERIODS_NEAR_A_FRAME / 2), PERIODS_NEAR_A_FRAME);
    return near > usual - usual / 10 && near < usual + usual / 10 ? usual : near;
}

// Swaps jitter around the game's frame rate, which is some vsyncs. One is late if it is nearer to the next.
uint64_t frame_budget_of_swap(const struct frame_budget *budget, uint64_t time_ns, uint64_t usual_ns)
{
    uint64_t period = frame_budget_at(budget, time_ns);
    if (budget->origin == BUDGET_GIVEN || !period)
        return period;
    uint64_t periods = (MIN(usual_ns, LONGEST_PERIOD_NS) + period / 2) / period;
    return MAX(periods, 1) * period + period / 2;
}

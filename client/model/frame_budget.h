// How long a frame may take: what the user gave, or the display's period at the time, or 60 Hz.
#pragma once

#include "client/model/timeline.h"
#include "common/base/clock.h"

// No display or game keeps a lower rate. Vsync ticks only on demand, so a longer time between ticks is a
// rest.
#define LONGEST_PERIOD_NS (50 * NS_PER_MS)

enum budget_origin {
    BUDGET_GIVEN,
    BUDGET_FROM_VSYNC,
    BUDGET_ASSUMED,
};

struct frame_budget {
    enum budget_origin origin;
    uint64_t usual_ns;
    series periods; // the time from each vsync to the next
};

typedef VEC(uint64_t) durations;

// By nearest rank, among at least one sorted value.
static inline size_t percentile_place(size_t count, unsigned percent)
{
    return ((uint64_t)count * percent + 99) / 100 - 1;
}

// Always one of the values; 0 if there is none.
uint64_t durations_percentile(const durations *sorted, unsigned percent);

// Frees the values, which need not be sorted.
uint64_t durations_take_median(durations *values);

// `given_ns` is 0 if the user gave none.
struct frame_budget frame_budget_find(const struct timeline *timeline, uint64_t given_ns);

uint64_t frame_budget_at(const struct frame_budget *budget, uint64_t time_ns);

// For the time between two swaps of a thread that usually takes `usual_ns`.
uint64_t frame_budget_of_swap(const struct frame_budget *budget, uint64_t time_ns, uint64_t usual_ns);

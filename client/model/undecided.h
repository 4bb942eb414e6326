// What a profile's samples leave open: the part of an event that the kernel counted and no sample shows, and
// what a filter left out without knowing whether it belongs. The builder sorts both as it loads.
#pragma once

#include "client/model/filter.h"
#include "client/model/profile.h"

// The kernel's count less the samples' weights, over a stretch of time.
struct unsampled_stretch {
    uint64_t first_ns, last_ns;
    int64_t weight; // below 0 where samples have caught up with the count
    bool is_shared; // with programs that are not the target, which spoils the whole count
};

// What the builder gathers of one event, beside the profile.
struct undecided_sums {
    int64_t unsampled_inside, unsampled_at_edges; // of the filter's time
    bool is_shared;
    uint64_t taken_weight; // of the samples in the filter's time
    // Of those that failed the function's test alone, by what their stacks lack.
    uint64_t cut_weight, callerless_weight, unnamed_weight;
};

void undecided_add_stretch(struct profile *profile, uint32_t event, const struct filter *filter,
                           struct undecided_sums *sums, struct unsampled_stretch stretch);

// Sets the event's `unsampled` and its `undecided`. The timeline must be assembled.
void undecided_settle(struct profile *profile, uint32_t event, const struct filter *filter,
                      const struct undecided_sums *sums);

uint64_t undecided_total(const struct profile_event *event);

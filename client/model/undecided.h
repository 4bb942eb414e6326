// What a profile's samples leave open: the part of an event that the kernel counted and no sample shows, and
// what a filter left out without knowing whether it belongs.
#pragma once

#include "client/model/filter.h"
#include "client/model/profile.h"

// What a selection found among one event's samples.
struct undecided_sums {
    uint64_t taken_weight; // of the samples in the filter's time
    // Of those that failed the function's test alone, by what their stacks lack.
    uint64_t cut_weight, callerless_weight, unnamed_weight;
};

// Sets the event's `unsampled` and its `undecided`, once the timeline is selected and the losses are counted.
void undecided_settle(struct profile *profile, uint32_t event, const struct filter *filter,
                      const struct undecided_sums *sums);

uint64_t undecided_total(const struct profile_event *event);

// How long was spent at each frequency: by a CPU, or by the selected threads on each CPU.
#pragma once

#include "client/model/profile.h"

struct frequency_time {
    uint32_t khz;
    uint64_t ns;
};

struct residency {
    VEC(struct frequency_time) states; // lowest first
    uint64_t known_ns, unknown_ns;
    double average_khz; // over the known time; 0 if there is none
};

// Over the filter's time range, idle time included.
struct residency residency_of_cpu(const struct profile *profile, uint32_t cpu);

// Where the selected threads ran.
struct placement {
    VEC(struct residency) cpus; // by number
    struct residency all;
    bool from_samples; // an estimate, because their states were not recorded
};

struct placement placement_find(const struct profile *profile);

void placement_free(struct placement *placement);

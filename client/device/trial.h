// A short real session for `doctor`, which leaves nothing in the catalogue.
#pragma once

#include "client/device/transport/connection.h"
#include "common/recording/sources.h"

struct trial {
    bool waited; // for an app that is not running, so nothing was sampled
    uint64_t samples, whole_stacks;
    bool kernel_sampled, kernel_named;
    // Why the kernel's frames have no names, or empty.
    char kernel_problem[sizeof((struct error *)0)->message];
    source_set sources;                  // that were recorded
    struct error left_out[SOURCE_COUNT]; // each has an empty code unless that source was left out
};

// Keeps the daemon busy meanwhile, so that it can be the target.
bool trial_run(struct connection *connection, Perfd__Spec *spec, struct trial *trial, struct error *error);

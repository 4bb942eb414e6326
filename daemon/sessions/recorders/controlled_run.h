// Brings an app into the state that a controlled run asks for, launches it and drives it. The order of the
// steps is Macrobenchmark's. All of it blocks, and gives up soon after `*cancelled` is set.
#pragma once

#include "daemon/platform/android/compilation.h"
#include "daemon/platform/android/screen.h"
#include "proto/perfd.pb-c.h"

// What one part of a run leaves for the next.
struct run_state {
    unsigned api;
    struct compiler_filter compilation;
    bool kept_shaders, kept_pages; // caches that a cold start could not drop
    struct launch_result launch;
    struct screen screen;
    unsigned long pid; // the sum of those with the package's name, after the launch; 0 if there is none
};

struct controlled_run {
    const Perfd__Spec *spec; // its activity is a whole component name
    const struct package *package;
    struct run_state *state;
    const _Atomic bool *cancelled;
};

// For any launch. One that is not controlled only stops the app.
bool controlled_run_prepare(const struct controlled_run *run, struct error *error);

// Fails if the start is of another type than was asked for.
bool controlled_run_launch(const struct controlled_run *run, struct error *error);

bool controlled_run_play(const struct controlled_run *run, const struct drive_step *step,
                         struct error *error);

// After the last step: fails if the steps went on without the app.
bool controlled_run_check_app(const struct controlled_run *run, struct error *error);

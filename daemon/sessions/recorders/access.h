// On Android: whether a target may be sampled, and as whom its recorders must run. The kernel lets a process
// sample another only with CAP_SYS_PTRACE or with its uid, and a user build lets perfd sample only apps that
// have asked for it.
#pragma once

#include "common/recording/sources.h"
#include "daemon/platform/android/packages.h"
#include "proto/perfd.pb-c.h"

// A zeroed one is direct.
struct access {
    enum {
        ACCESS_DIRECT,
        ACCESS_TAKE_UID,   // the recorder changes its own uid
        ACCESS_RUN_AS,     // run-as starts it
        ACCESS_SIMPLEPERF, // none may: the phone's own simpleperf samples the app
    } route;
    // The sources that simpleperf records. On another route, they are those that need the kernel's samples.
    source_set by_simpleperf;
    // The target's. For a target that is not an app, the name may be empty.
    struct package package;
};

// It blocks. A process name in `spec` is replaced by the pids that were checked.
bool access_plan(Perfd__Spec *spec, struct access *access, struct error *error);

// Whether heapprofd will take the target, if the Spec asks for a heap. It needs none of perfd's own rights.
bool access_check_heaps(const Perfd__Spec *spec, const struct package *package, struct error *error);

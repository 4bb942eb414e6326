// A session's dealings with Android, which take too long for the event loop. They run in order on a worker.
#pragma once

#include "daemon/platform/worker.h"
#include "daemon/sessions/recorders/access.h"
#include "daemon/sessions/recorders/controlled_run.h"

enum android_job_kind {
    // Plans the access. For a launch, it also finds the activity and prepares the app.
    ANDROID_JOB_PREPARE,
    ANDROID_JOB_LAUNCH,
    ANDROID_JOB_STEP,
    ANDROID_JOB_CHECK_APP,
    ANDROID_JOB_STOP_APP,
};

// What a session's recorders are started from. It owns the Spec.
struct plan {
    Perfd__Spec *spec; // after ANDROID_JOB_PREPARE, its activity is a whole component name
    struct access access;
    struct error refusal; // why the target cannot be sampled; its code is empty if it can
    bool chose_activity;  // among several of the launcher's
    struct run_state run;
    size_t step;     // the next to drive
    bool has_driven; // after ANDROID_JOB_CHECK_APP
};

struct android_job;

// Called from the event loop, after which the job is gone. `plan` is its own copy, with its changes.
typedef void android_job_handler(void *context, const struct plan *plan, const struct error *failure);

struct android_job *android_job_submit(struct worker *worker, enum android_job_kind kind,
                                       const struct plan *plan, android_job_handler *done, void *context);

// Its handler is not called. Whatever would start or drive the app gives up; the rest still runs. Accepts
// NULL.
void android_job_abandon(struct android_job *job);

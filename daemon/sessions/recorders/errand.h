// A session's dealings with Android, which take too long for the event loop. They run in order on a worker.
#pragma once

#include "daemon/platform/worker.h"
#include "daemon/sessions/recorders/access.h"

enum errand_kind {
    // Plans the access. For a launch, it also finds the activity and stops the app, so that the start is
    // cold.
    ERRAND_PREPARE,
    ERRAND_LAUNCH,
    ERRAND_STOP_APP,
};

// What a session's recorders are started from. It owns the Spec.
struct plan {
    Perfd__Spec *spec; // after ERRAND_PREPARE, its activity is a whole component name
    struct access access;
    struct error refusal;        // why the target cannot be sampled; its code is empty if it can
    struct launch_result launch; // after ERRAND_LAUNCH
};

struct errand;

// Called from the event loop, after which the errand is gone. `plan` is its own copy, with its changes.
typedef void errand_handler(void *context, const struct plan *plan, const struct error *failure);

struct errand *errand_send(struct worker *worker, enum errand_kind kind, const struct plan *plan,
                           errand_handler *done, void *context);

// Its handler is not called. It still runs, unless it is a launch that has not begun. Accepts NULL.
void errand_abandon(struct errand *errand);

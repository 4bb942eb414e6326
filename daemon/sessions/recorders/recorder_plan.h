// Which recorders a session needs, and how each is started.
#pragma once

#include "common/base/vec.h"
#include "common/recording/sources.h"
#include "daemon/sessions/recorders/android_job.h"
#include "daemon/sessions/recorders/recorder_link.h"
#include "daemon/sessions/recorders/tracer_link.h"

struct planned_recorder {
    const char *driver;
    source_set sources;
    // Those that cannot do without it: where the frequency tracepoints are refused, polling stands in.
    source_set dependants;
    bool reads_tracer;
    VEC(uint32_t) event_positions;
    bool names_targets, ends_with_target, frequency_is_traced, kills_are_traced; // as in RecorderConfig
};

typedef VEC(struct planned_recorder) planned_recorder_list;

// The recorders that take events from the kernel, for those of `wanted` that do.
planned_recorder_list recorder_plan_events(const struct plan *plan, source_set wanted);

// The recorder that polls, which depends on what the others turned out to record. Empty if there is no need
// of it.
planned_recorder_list recorder_plan_polling(const Perfd__Spec *spec, source_set wanted, source_set running);

void recorder_plan_free(planned_recorder_list *recorders);

struct recorder_link *recorder_plan_start(const struct plan *plan, const struct planned_recorder *recorder,
                                          uint32_t stream, struct event_base *loop, struct children *children,
                                          struct tracer_link *tracer,
                                          const struct recorder_handlers *handlers, void *context,
                                          struct error *error);

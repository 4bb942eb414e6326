// Which recorders a session needs, and how each is started.
#pragma once

#include "common/base/vec.h"
#include "daemon/sessions/errand.h"
#include "daemon/sessions/recorder_link.h"

typedef VEC(struct recorder_link *) recorder_list;

// Appends each one that it starts, also if it then fails.
bool recorder_plan_start(const struct plan *plan, struct event_base *loop, struct children *children,
                         const struct recorder_handlers *handlers, void *context, recorder_list *recorders,
                         struct error *error);

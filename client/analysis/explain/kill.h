// Tells a kill from an ordinary wake-up. A kill ends a wait for a lock too, as it does that of an app that is
// not responding, and the killer held nothing. No event names one, so it is inferred from what follows.
#pragma once

#include "client/model/timeline.h"

// `wait` is one of the task's spans, and has a waker.
bool kill_ended_wait(const struct timeline *timeline, uint32_t task, const struct state_span *wait);

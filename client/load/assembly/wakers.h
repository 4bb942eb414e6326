// Many of Perfetto's traces do not say whether an interrupt made a wake-up, and so name as the waker
// whichever thread a timer happened to interrupt.
#pragma once

#include "client/model/timeline.h"

// Takes those of the wakers in doubt that look like a timer for one. It needs the tasks' final names and
// pids.
void wakers_settle(struct timeline *timeline);

// libevent's timers, in nanoseconds.
#pragma once

#include <event2/event.h>

#include "common/base/clock.h"

// It fires once, after so long. An earlier setting is forgotten.
static inline void timer_set(struct event *timer, uint64_t ns)
{
    evtimer_add(timer, (&(struct timeval){ns / NS_PER_SECOND, ns % NS_PER_SECOND / NS_PER_US}));
}

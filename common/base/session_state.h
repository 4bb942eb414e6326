// A session's state, as both programs name it.
#pragma once

#include <stdbool.h>

#include "proto/perfd.pb-c.h"

static inline bool state_is_final(Perfd__State state)
{
    return state != PERFD__STATE__STATE_WAITING && state != PERFD__STATE__STATE_RUNNING;
}

static inline const char *state_name(Perfd__State state)
{
    static const char *const names[] = {"unknown", "waiting", "running", "done", "failed", "interrupted"};
    return names[(unsigned)state < sizeof names / sizeof *names ? state : 0];
}

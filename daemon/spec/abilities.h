// What a Spec can ask for on this machine.
#pragma once

#include "proto/perfd.pb-c.h"

// Tries for real: settings such as perf_event_paranoid do not tell what a security module will allow. The
// result is for message_free.
Perfd__Abilities *abilities_probe(void);

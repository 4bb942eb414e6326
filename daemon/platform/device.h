// What this machine is, and what perfd can do on it.
#pragma once

#include "proto/perfd.pb-c.h"

// Both results are for message_free.
Perfd__Device *device_describe(void);

// Tries for real: settings such as perf_event_paranoid do not tell what a security module will allow.
Perfd__Abilities *device_probe(void);

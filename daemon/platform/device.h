// What this machine is, and what perfd can do on it.
#pragma once

#include "proto/perfd.pb-c.h"

// Call it once, before the event loop: on Android it runs programs.
void device_read_identity(void);

const char *device_boot_id(void);

// Both results are for message_free.
Perfd__Device *device_describe(void);

// Tries for real: settings such as perf_event_paranoid do not tell what a security module will allow.
Perfd__Abilities *device_probe(void);

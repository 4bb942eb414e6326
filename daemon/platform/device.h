// What this machine is.
#pragma once

#include "proto/perfd.pb-c.h"

// Call it once, before the event loop: on Android it runs programs.
void device_read_identity(void);

const char *device_boot_id(void);

// For message_free.
Perfd__Device *device_describe(void);

// The events that this machine has, for `perfctl events`.
#pragma once

#include "proto/perfd.pb-c.h"

// Each event with a common name is tried on this process. The result is for message_free.
Perfd__EventList *event_list_probe(void);

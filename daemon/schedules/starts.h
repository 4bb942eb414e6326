// Notices that an app or a program has started, by looking through /proc. A zeroed one is ready for use.
#pragma once

#include <stdbool.h>

#include "common/base/map.h"
#include "daemon/platform/linux/proc.h"
#include "proto/perfd.pb-c.h"

struct start_watch {
    struct map settled; // the pids that have kept their name for long enough not to be looked at again
    pid_list unsettled;
};

// Call it once before each round of start_watch_find.
void start_watch_look(struct start_watch *watch);

// When the newest main process of the Spec's app, or process of its name, started, on the boot clock; 0 for
// none.
int64_t start_watch_find(const struct start_watch *watch, const Perfd__Spec *spec);

// The next look is at every process.
void start_watch_reset(struct start_watch *watch);

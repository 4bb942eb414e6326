// Trace events are the whole system's. This tells which of their threads belong to the session's target.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "daemon/recorder/channel/recorder.pb-c.h"

// It reads /proc. The children that a target had before `started_boot_ns` are not targets.
bool membership_has(const Perfd__RecorderConfig *config, uint64_t started_boot_ns, pid_t pid, pid_t tid);

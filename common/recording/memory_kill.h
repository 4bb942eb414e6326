// A process that was ended to free memory, as reports and triggers both recognise and name it.
#pragma once

#include "common/recording/trace_event.h"

#define KILLER_KERNEL "kernel"
#define KILLER_LMKD "lmkd"
#define KILLER_DRIVER "lowmemorykiller" // in Android's kernels before 4.12

// Sets `kill` to a KILLED_FOR_MEMORY event, if `event` is one, or is a marker with which lmkd tells of one.
bool memory_kill_read(const struct trace_event *event, struct trace_event *kill);

// "killed by the kernel's OOM killer". The caller frees it.
char *memory_kill_words(const char *killer, bool inferred);

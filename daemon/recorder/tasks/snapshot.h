// One look at a process through /proc: its threads and its code. Plain data, so any thread can take it.
#pragma once

#include "daemon/platform/linux/proc.h"

struct seen_thread {
    pid_t tid;
    char name[TASK_NAME_SIZE];
};

struct snapshot {
    pid_t pid;
    uint64_t time; // when it was complete
    VEC(struct seen_thread) threads;
    VEC(struct proc_mapping) mappings; // own their paths
    bool refused;                      // the mappings could not be read for lack of permission
};

// `snapshot` must be zeroed but for its pid. A process that has gone leaves it empty.
void snapshot_read(struct snapshot *snapshot);

void snapshot_free(struct snapshot *snapshot);

// What a session of traced_perf covers. That is fixed when it starts, so a session gives way to another when
// the app outgrows it.
#pragma once

#include "daemon/platform/linux/proc.h"

// traced_perf samples every CPU, and would copy a stack at each of the system's switches. So a filter in the
// kernel passes only the app's threads, and ids that are yet to be given out.
struct perf_scope {
    pid_list pids;
    pid_list tids;   // in order; it also has the recorder, whose switches show that traced_perf is alive
    pid_t first_new; // this id and all above it
    char cpus[64];   // that were online
    uint64_t made_ns;
};

// Takes over `pids`.
struct perf_scope perf_scope_make(pid_list pids);

// Whether it still has all of these processes and their threads, and not too much else.
bool perf_scope_fits(const struct perf_scope *scope, const pid_list *pids);

bool perf_scope_has_process(const struct perf_scope *scope, pid_t pid);

// For the tracepoint sched_switch. The caller frees it.
char *perf_scope_filter(const struct perf_scope *scope);

void perf_scope_free(struct perf_scope *scope);

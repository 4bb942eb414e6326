// perf_event_open, and what its failures mean to a user.
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/base/error.h"

enum {
    ALL_PROCESSES = -1,
    ANY_CPU = -1,
};

// What every event of perfd has in common: the monotonic clock, and records that perf_record.h can read.
// It counts user code only.
struct perf_event_attr perf_event_attributes(uint32_t type, uint64_t config);

// Returns a descriptor, or -1 with errno set.
int perf_event_open(const struct perf_event_attr *attributes, pid_t tid, int cpu);

// The same, in the group that the event `leader` leads, or with -1 alone.
int perf_event_open_in_group(const struct perf_event_attr *attributes, pid_t tid, int cpu, int leader);

// Whether the kernel would open this event, on some CPU. If not, errno says why.
bool perf_event_allowed(struct perf_event_attr attributes, pid_t tid);

// Whether the kernel's samples are refused although perf_event_paranoid, which can change, allows them.
bool perf_event_policy_refuses_kernel(void);

// Explains errno after a failure to open `event` for `target`, such as "process 12".
void perf_event_explain(struct error *error, const char *event, const char *target);

// The same, for an event that was to be counted rather than sampled.
void perf_event_explain_count(struct error *error, const char *event, const char *target);

// kernel.perf_event_paranoid.
long perf_event_paranoia(void);

// The kernel lowers this limit by itself when sampling takes too long, so read it for each session.
uint32_t perf_event_max_frequency(void);

// The most frames that the kernel puts in a call chain.
uint32_t perf_event_max_chain(void);

// Every counted event, open on one thread or CPU, or on one thread while it is on one CPU.
#pragma once

#include "daemon/platform/linux/proc.h"
#include "daemon/recorder/sources/counters/counted_events.h"

struct counter_value {
    uint64_t count, enabled_ns, running_ns;
};

struct counter_site {
    pid_t pid, tid; // ALL_PROCESSES for a whole CPU
    int cpu;        // or ANY_CPU
    bool inherited; // by the threads and processes that the thread goes on to create
    bool from_exec; // it starts by itself, at the thread's next exec
};

struct counter_set;

// The counters stand still until counter_set_run. Returns NULL with errno set, and `*failed` the event that
// could not be opened. `events` must outlive the result.
struct counter_set *counter_set_open(const counted_event_list *events, struct counter_site site,
                                     const struct counted_event **failed);

const struct counter_site *counter_set_site(const struct counter_set *set);

void counter_set_run(const struct counter_set *set, bool run);

// What each event has added since the last call. The result lasts until the next.
const struct counter_value *counter_set_read(struct counter_set *set);

// For a whole CPU's set that is running. The kernel ends its counters for good when the CPU goes offline.
// Returns true if it had, and the CPU is back, so that they have been opened again.
bool counter_set_revive(struct counter_set *set);

// Leaves errno alone.
void counter_set_close(struct counter_set *set);

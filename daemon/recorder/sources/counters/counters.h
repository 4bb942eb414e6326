// The private parts of the counting source.
#pragma once

#include "daemon/platform/linux/proc.h"
#include "daemon/platform/perf/event_names.h"
#include "daemon/platform/perf/perf_event.h"
#include "daemon/recorder/channel/notes.h"
#include "daemon/recorder/sampling/cpu_buffers.h"
#include "proto/perfd.pb-c.h"

// ---- counted_events.c ----
// Works out how to count each event of a Spec's `counting`, within what this kernel and this user may do.

struct counted_event {
    struct event_type type;
    struct perf_event_attr attributes;
    uint32_t group;
    bool leads;       // its group, whose other events follow it in the list
    bool unavailable; // only a default event can be: one that was asked for is an error
};

typedef VEC(struct counted_event) counted_event_list;

// `target_name` is for errors, such as "process 12".
bool counted_events_prepare(counted_event_list *events, const Perfd__Spec *spec, const char *target_name,
                            note_list *notes, struct error *error);

// ---- counter_set.c ----
// Every counted event, open on one thread or CPU, or on one thread while it is on one CPU.

struct counter_value {
    uint64_t count, enabled_ns, running_ns;
};

struct counter_site {
    pid_t pid, tid; // ALL_PROCESSES for a whole CPU
    int cpu;        // or ANY_CPU
    bool inherited; // by the threads and processes that the thread goes on to create
    bool from_exec; // it starts by itself, at the thread's next exec
};

struct counter_set {
    const counted_event_list *events;
    struct counter_site site;
    // The kernel takes a thread's event for one CPU to be enabled while the thread is on any. How long this
    // one, which nothing displaces, has run is how long the others could have.
    int presence;
    int *fds;
    struct counter_value *totals, *changes;
};

// The counters stand still until counter_set_run. Returns NULL with errno set, and `*failed` the event that
// could not be opened. `events` must outlive the result.
struct counter_set *counter_set_open(const counted_event_list *events, struct counter_site site,
                                     const struct counted_event **failed);

void counter_set_run(const struct counter_set *set, bool run);

// What each event has added since the last call. The result lasts until the next.
const struct counter_value *counter_set_read(struct counter_set *set);

// For a whole CPU's set that is running. The kernel ends its counters for good when the CPU goes offline.
// Returns true if it had, and the CPU is back, so that they have been opened again.
bool counter_set_revive(struct counter_set *set);

// Leaves errno alone.
void counter_set_close(struct counter_set *set);

// ---- lifetime.c ----
// When a command began its program, and when the last of its threads and descendants exited, by the kernel's
// clock. A session is longer than that at both ends. A zeroed one has seen neither.

struct lifetime {
    cpu_buffer_list buffers;
    VEC(int) fds;
    uint64_t exec_ns, last_exit_ns; // 0 if not seen
};

bool lifetime_watch(struct lifetime *lifetime, pid_t pid, note_list *notes, struct error *error);

void lifetime_update(struct lifetime *lifetime);

void lifetime_close(struct lifetime *lifetime);

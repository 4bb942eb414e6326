// Chooses the events for "offcpu" and "looper", within what this user may do, and tells their records apart.
//
//     all        switch records, which anyone who may sample a thread may have
//     offcpu     a stack at each switch-out, with the right to sample the kernel
//     looper     raw_syscalls for epoll; without those, the kernel's call chain at each switch-out
#pragma once

#include "daemon/recorder/driver/driver.h"
#include "daemon/recorder/sampling/backlog.h"
#include "daemon/recorder/sampling/events.h"

enum {
    RECORD_POLL_ENTER = FIRST_RECORD_OF_SOURCE,
    RECORD_POLL_EXIT,
    RECORD_SLEEP_IN_POLL,   // comes just before the switch-out that it is about
    RECORD_THREAD_SNAPSHOT, // the thread has been looked at through /proc
    RECORD_REPORT_ONGOING,  // the waits that go on are to be reported up to this time
};

struct wait_events {
    // The type that each event's samples become. PERF_RECORD_SAMPLE is a stack.
    uint32_t record_types[4];
    bool samples_stacks, infers_polls;
    uint64_t sleep_site;
};

// Fills in both `chosen` and `events`. It may leave out one of the recorder's sources.
bool wait_events_choose(struct wait_events *chosen, event_list *events, struct recorder *recorder,
                        const char *target_name, struct error *error);

// Gives a sample the type that it stands for. Returns false for a record that is of no use.
bool wait_events_classify(const struct wait_events *chosen, struct pending_record *pending);

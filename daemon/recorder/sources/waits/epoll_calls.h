// Two ways to tell that a thread is in epoll: by the number of its system call, and by where in the kernel it
// sleeps.
#pragma once

#include "daemon/platform/perf/perf_record.h"

// For raw_syscalls events. It passes the numbers of both word sizes, so check each sample too.
extern const char epoll_call_filter[];

bool epoll_is_call(long number, bool is_32_bit);

// Adds the user registers that these functions read.
void epoll_sample_registers(struct perf_event_attr *attributes);

// Replaces the record's sample, which has those registers, with its `call`.
void epoll_keep_call(struct perf_record *record);

// `sample` is of a raw_syscalls event, with its fields and those registers.
bool epoll_is_call_of(const struct perf_sample *sample);

// Samples each switch-out, with as much of the kernel's call chain as epoll_sleeps_at needs.
struct perf_event_attr epoll_sleep_attributes(void);

// Finds a return address that is in the kernel's call chain exactly when a thread sleeps in epoll, by letting
// this thread sleep there and elsewhere. So it needs no kernel symbols, and no knowledge of the target's
// libc.
bool epoll_find_sleep_site(uint64_t *site, struct error *error);

bool epoll_sleeps_at(const struct perf_sample *sample, uint64_t site);

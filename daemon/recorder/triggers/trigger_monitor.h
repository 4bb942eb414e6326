// Watches the trace events of a ring's recorder. It knows which messages, binder calls and slices are under
// way, has each segment restate them, and tells the daemon when one of the ring's rules is met.
#pragma once

#include "daemon/recorder/stream/stream.h"

struct trigger_monitor;

// Taps the stream. Both arguments must outlive it.
struct trigger_monitor *trigger_monitor_new(const Perfd__RecorderConfig *config, struct stream *stream);

// Looks for what is stuck, and reports. Returns the time by which it must be called again.
uint64_t trigger_monitor_work(struct trigger_monitor *monitor);

// `sources` are those of all the session's recorders.
void trigger_monitor_notice_start(struct trigger_monitor *monitor, source_set sources);

void trigger_monitor_notice_death(struct trigger_monitor *monitor, pid_t pid, const char *name);

// `rules_met` starts as 0, and is kept with the process. One that is above a threshold when it is first seen
// has crossed it.
void trigger_monitor_notice_memory(struct trigger_monitor *monitor, pid_t pid, const char *name,
                                   uint64_t bytes, uint32_t *rules_met);

// The stack with which a thread goes to sleep, and the swaps that another recorder has seen.
void trigger_monitor_notice_wait(struct trigger_monitor *monitor, const struct stream_sample *wait);

// For a source that has no event for the end of a thread's messages.
void trigger_monitor_notice_exit(struct trigger_monitor *monitor, uint32_t tid, uint64_t time_ns);
void trigger_monitor_notice_swaps(struct trigger_monitor *monitor, const Perfd__RecorderSwaps *report);

// Reports what is left, before the stream finishes.
void trigger_monitor_finish(struct trigger_monitor *monitor);

// Accepts NULL.
void trigger_monitor_free(struct trigger_monitor *monitor);

// Watches the trace events of a ring's recorder. It knows which messages, binder calls and slices are under
// way, has each segment restate them, and tells the daemon when one of the ring's rules is met.
#pragma once

#include "daemon/recorder/stream/stream.h"

struct lookout;

// Taps the stream. Both arguments must outlive it.
struct lookout *lookout_new(const Perfd__RecorderConfig *config, struct stream *stream);

// Looks for what is stuck, and reports. Returns the time by which it must be called again.
uint64_t lookout_work(struct lookout *lookout);

void lookout_notice_death(struct lookout *lookout, pid_t pid, const char *name);

// The stack with which a thread goes to sleep, and the swaps that another recorder has seen.
void lookout_notice_wait(struct lookout *lookout, const struct stream_sample *wait);
void lookout_notice_swaps(struct lookout *lookout, const Perfd__RecorderSwaps *report);

// Reports what is left, before the stream finishes.
void lookout_finish(struct lookout *lookout);

// Accepts NULL.
void lookout_free(struct lookout *lookout);

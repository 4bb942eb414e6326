// Tells a ring's looper rules which threads go on swapping buffers, so that a game's loop triggers nothing
// and its hang does. A swap is seen in the stack of a wait, or in a slice. Slices come to another recorder
// than turns do, so they are reported to the daemon, which passes them on.
#pragma once

#include "daemon/recorder/stream/stream.h"

// The longest that a slice takes to come that way.
#define SWAP_DELAY_NS (300 * NS_PER_MS)

struct swap_watch;

typedef void swap_listener(void *context, uint32_t tid, uint64_t time_ns);

struct swap_watch *swap_watch_new(struct stream *stream, swap_listener *listener, void *context);

// Keeps the event if it begins a swap.
void swap_watch_take_event(struct swap_watch *watch, const struct trace_event *event);

// Reports those that were kept.
void swap_watch_report(struct swap_watch *watch);

// Another recorder's report.
void swap_watch_take_report(struct swap_watch *watch, const Perfd__RecorderSwaps *report);

// The stack with which a thread goes to sleep. Only the writer has names, so a stack counts from the second
// time that it is seen.
void swap_watch_take_wait(struct swap_watch *watch, const struct stream_sample *wait);

// After the stream has been closed. Accepts NULL.
void swap_watch_free(struct swap_watch *watch);

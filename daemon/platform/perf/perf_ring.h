// One of the kernel's ring buffers, for one CPU, which any number of events on that CPU can write to.
// Records are handed out in place; only one that wraps round the end is copied.
#pragma once

#include "daemon/platform/perf/perf_event.h"

struct perf_ring;

// `size` is a power of two of at least a page. The ring wakes its reader each time that `wake_bytes` more are
// in it. Returns NULL with errno set; EPERM from here means that the allowance of locked memory is used up.
struct perf_ring *perf_ring_open(int cpu, size_t size, size_t wake_bytes);

// Accepts NULL.
void perf_ring_close(struct perf_ring *ring);

// For poll.
int perf_ring_fd(const struct perf_ring *ring);

// Sends an event's records here. Until then the kernel discards them.
bool perf_ring_connect(struct perf_ring *ring, int event_fd);

// The oldest record, or NULL. It lasts until perf_ring_consume.
const struct perf_event_header *perf_ring_peek(struct perf_ring *ring);

// Gives the record's room back to the kernel.
void perf_ring_consume(struct perf_ring *ring);

// The kernel reports a loss only along with the next record that fits, which may never come. If the ring has
// been full, this makes such a record. Call it from the thread that opened the ring, when the ring has room.
// Returns false if a loss may stay unreported.
bool perf_ring_reveal_loss(struct perf_ring *ring);

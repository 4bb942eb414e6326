// One of the kernel's ring buffers, for one CPU, which any number of events on that CPU can write to.
// Records are handed out in place; only one that wraps round the end is copied.
#pragma once

#include "daemon/platform/perf/perf_event.h"

struct perf_buffer;

// `size` is a power of two of at least a page. The buffer wakes its reader each time that `wake_bytes` more
// are in it. Returns NULL with errno set; EPERM from here means that the allowance of locked memory is used
// up.
struct perf_buffer *perf_buffer_open(int cpu, size_t size, size_t wake_bytes);

// Accepts NULL.
void perf_buffer_close(struct perf_buffer *buffer);

// For poll.
int perf_buffer_fd(const struct perf_buffer *buffer);

// Sends an event's records here. Until then the kernel discards them.
bool perf_buffer_connect(struct perf_buffer *buffer, int event_fd);

// The oldest record, or NULL. It lasts until perf_buffer_consume.
const struct perf_event_header *perf_buffer_peek(struct perf_buffer *buffer);

// Gives the record's room back to the kernel.
void perf_buffer_consume(struct perf_buffer *buffer);

// The kernel reports a loss only along with the next record that fits, which may never come. If the buffer
// has been full, this makes such a record. Call it from the thread that opened the buffer, when the buffer
// has room. Returns false if a loss may stay unreported.
bool perf_buffer_reveal_loss(struct perf_buffer *buffer);

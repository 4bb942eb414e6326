// Takes parsed records in the order of time, and gives the stream its samples. When a sample needs something
// that the loader does not have yet, it and everything after it wait, so each sample still meets the mappings
// of its own time.
#pragma once

#include "daemon/recorder/sources/stacks/backlog.h"
#include "daemon/recorder/sources/stacks/events.h"
#include "daemon/recorder/stream/stream.h"

struct pipeline;

// The arguments must outlive it.
struct pipeline *pipeline_open(const Perfd__Spec *spec, const event_list *events, size_t cpu_count,
                               struct stream *stream, note_list *notes, struct error *error);

// Accepts NULL.
void pipeline_close(struct pipeline *pipeline);

// Reads a process's threads and mappings from /proc, at once. Call it after attaching to the process, so that
// no mapping can fall between the two.
void pipeline_read_process(struct pipeline *pipeline, pid_t pid);

// A sample, a task record, or a LOST record that stands for task records. `pending` need not outlive the
// call.
void pipeline_add(struct pipeline *pipeline, struct pending_record *pending);

// Works off a bounded part of what waits. Returns true if it could go on at once.
bool pipeline_catch_up(struct pipeline *pipeline);

// The descriptor that becomes readable when catching up is worth trying again, or -1 if nothing waits.
int pipeline_wait_fd(const struct pipeline *pipeline);

// Frees what exited threads left behind. Call it about once a second.
void pipeline_sweep(struct pipeline *pipeline);

// Works off everything, waiting for the loader as needed.
void pipeline_finish(struct pipeline *pipeline);

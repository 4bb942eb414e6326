// Takes parsed records in the order of time, and hands them to their source. When a sample needs something
// that the loader does not have yet, it and everything after it wait, so each sample still meets the mappings
// of its own time.
#pragma once

#include "daemon/recorder/sampling/backlog.h"
#include "daemon/recorder/sampling/events.h"
#include "daemon/recorder/sampling/joiner.h"

struct pipeline;

// Gets every record in order; a task record, after it has been applied. `thread` is that of a record that
// has an id, and otherwise NULL. Returns false if the record must wait for the loader, and come again; a task
// record must not.
typedef bool record_handler(void *context, struct thread *thread, const struct pending_record *pending);

// The arguments must outlive it.
struct pipeline *pipeline_open(const Perfd__Spec *spec, const event_list *events, size_t cpu_count,
                               struct stream *stream, note_list *notes, record_handler *take, void *context,
                               struct error *error);

// For the handler: as walker_walk.
bool pipeline_walk(struct pipeline *pipeline, const struct perf_sample *sample, struct stream_sample *result);

// For the handler: the threads, as of the record in hand.
struct tasks *pipeline_tasks(const struct pipeline *pipeline);

struct joiner *pipeline_joiner(const struct pipeline *pipeline);

// Accepts NULL.
void pipeline_close(struct pipeline *pipeline);

// Reads a process's threads and mappings from /proc, at once. Call it after attaching to the process, so that
// no mapping can fall between the two.
void pipeline_read_process(struct pipeline *pipeline, pid_t pid);

// A LOST record stands for task records. `pending` need not outlive the call.
void pipeline_add(struct pipeline *pipeline, struct pending_record *pending);

// These add a RECORD_GAP and a RECORD_ADOPTION.
void pipeline_add_gap(struct pipeline *pipeline, uint64_t first_ns, uint64_t last_ns, uint64_t lost);
void pipeline_adopt(struct pipeline *pipeline, pid_t pid, pid_t tid);

// After a gap in the task records: every process is read again.
void pipeline_doubt_tasks(struct pipeline *pipeline);

// Works off a bounded part of what waits. Returns true if it could go on at once.
bool pipeline_catch_up(struct pipeline *pipeline);

// The descriptor that becomes readable when catching up is worth trying again, or -1 if nothing waits.
int pipeline_wait_fd(const struct pipeline *pipeline);

// Passes on the samples that the joiner holds, and frees what exited threads left behind. Call it before each
// chunk ends.
void pipeline_sweep(struct pipeline *pipeline);

// Works off everything, waiting for the loader as needed.
void pipeline_finish(struct pipeline *pipeline);

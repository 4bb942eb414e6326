// The perf events that are open on the targets: for each thread and CPU, one for each sampled event, and one
// that reports mappings, forks and names. New threads and processes inherit them.
//
// Task records flow at once. Samples flow from attachments_go, so that no buffer fills while many threads are
// being attached.
#pragma once

#include "daemon/platform/perf/perf_record.h"
#include "daemon/recorder/sampling/cpu_buffers.h"
#include "daemon/recorder/sampling/events.h"
#include "daemon/recorder/targets/target.h"

struct attachments;

// `events` and `buffers` must outlive it.
struct attachments *attachments_new(const event_list *events, const cpu_buffer_list *buffers,
                                    note_list *notes);

// Accepts NULL.
void attachments_free(struct attachments *attachments);

// As target_check_descriptors, for the events that its threads will have.
bool attachments_check_room(const struct attachments *attachments, const struct target *target,
                            const Perfd__Spec *spec, struct error *error);

// Every thread of a process, those being created too. With `from_exec`, sampling begins when it next execs.
bool attachments_add_process(struct attachments *attachments, pid_t pid, bool from_exec, struct error *error);

// Samples one thread, and follows the mappings of its whole process.
bool attachments_add_thread(struct attachments *attachments, pid_t pid, pid_t tid, struct error *error);

bool attachments_add_system(struct attachments *attachments, struct error *error);

bool attachments_go(struct attachments *attachments, struct error *error);

void attachments_stop(struct attachments *attachments);

// Gives one thread an event that is on request, unless it has it, and sets its period.
bool attachments_sample_thread(struct attachments *attachments, size_t event, pid_t tid, uint64_t period);

// Switches an event on or off, wherever it is open.
void attachments_enable(struct attachments *attachments, size_t event, bool is_on);

// The place in `events` of the event with this id, or -1.
int attachments_event_of(const struct attachments *attachments, uint64_t id);

// How much of an event has happened since attachments_go, sampled or not.
uint64_t attachments_count(const struct attachments *attachments, size_t event);

// For a process that lost its events and lives on.
bool attachments_add_again(struct attachments *attachments, pid_t pid, struct error *error);

// Pass each FORK record here: a thread whose creation was under way during the attaching inherited nothing.
void attachments_notice_fork(struct attachments *attachments, const struct perf_record *fork);

// Events end when their thread and all its descendants have. Mark those, drain the buffers of their last
// samples, then close them. The second call returns whether anything is still sampled.
void attachments_mark_ended(struct attachments *attachments);
bool attachments_close_ended(struct attachments *attachments);

// System-wide events die when their CPU goes offline. Returns the number of CPUs that were opened again.
size_t attachments_revive_cpus(struct attachments *attachments);

// Follows each target thread on and off its CPU. It gives the stream the thread's rows, and for "offcpu" a
// sample for each wait, weighted by its length.
//
// A wait is reported only for time in which no record of its thread can be missing. After a gap every
// thread's state is unknown, until its next record or a snapshot tells it.
#pragma once

#include "daemon/recorder/sampling/pipeline.h"
#include "daemon/recorder/sources/waits/thread_snapshot.h"
#include "daemon/recorder/sources/waits/wait_events.h"

struct waiters;

// The arguments must outlive it.
struct waiters *waiters_new(const struct recorder *recorder, bool infers_polls);

// Accepts NULL.
void waiters_free(struct waiters *waiters);

// Every event is connected from this time on. Earlier records are ignored.
void waiters_begin(struct waiters *waiters, uint64_t time_ns);

// As record_handler.
bool waiters_take(struct waiters *waiters, struct pipeline *pipeline, struct thread *thread,
                  const struct pending_record *pending);

// Makes each thread due for a look whose state is unknown, or which is blocked with no stack.
void waiters_plan_looks(struct waiters *waiters);

// Looks at the next thread that is due, and gives the RECORD_THREAD_SNAPSHOT that must follow in the
// pipeline. Returns false if none is due, or too many snapshots are waiting there.
bool waiters_look(struct waiters *waiters, struct pending_record *snapshot);

bool waiters_can_look(const struct waiters *waiters);

// Names each thread again, and says which are off their CPUs.
void waiters_restate(struct waiters *waiters, const struct tasks *tasks);

// A thread for work that must not hold up its owner's loop. Jobs run one at a time, in order. Each is handed
// back to the owner's thread when it is done, so that a job needs no locks of its own.
#pragma once

#include <stddef.h>

#include "common/base/error.h"

struct worker;

// Make this the first member of a struct that holds the job's data.
struct job {
    void (*run)(struct job *job);    // on the worker's thread
    void (*finish)(struct job *job); // on the owner's, inside worker_collect; may free the job
    struct job *next;
};

struct worker *worker_start(const char *thread_name, struct error *error);

void worker_submit(struct worker *worker, struct job *job);

// Readable when there are jobs to collect.
int worker_fd(const struct worker *worker);

// Finishes the jobs that have run.
void worker_collect(struct worker *worker);

// Runs and finishes every job.
void worker_wait(struct worker *worker);

// Waits, then ends the thread. Accepts NULL.
void worker_stop(struct worker *worker);

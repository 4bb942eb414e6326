// Every thread that the trace mentions, with its process and their names. It makes a THREAD row before the
// first row that needs one. What the records say counts first, since a thread may be gone from /proc by the
// time that its records are read.
#pragma once

#include "common/recording/trace_event.h"
#include "daemon/platform/linux/proc.h"

// Where the rows that are made from the kernel's records go.
struct row_sink {
    void (*add)(void *context, const struct trace_event *row);
    void *context;
};

struct traced_threads;

// Notes the process of each thread that exists now.
struct traced_threads *traced_threads_new(struct row_sink sink);

// `name` is NULL if the record does not give it.
void traced_threads_mention(struct traced_threads *threads, uint64_t time_ns, uint32_t tid, const char *name);

// As traced_threads_mention, for a thread that says which process it is in. That is used if nothing else
// tells. Returns its process, or 0.
uint32_t traced_threads_mention_writer(struct traced_threads *threads, uint64_t time_ns, uint32_t tid,
                                       uint32_t claimed_pid);

void traced_threads_birth(struct traced_threads *threads, uint64_t time_ns, uint32_t creator, uint32_t tid,
                          bool is_thread, const char *name);

// Passes on a row that came from elsewhere, after naming the threads that it is about.
void traced_threads_add_row(struct traced_threads *threads, const struct trace_event *row);

void traced_threads_death(struct traced_threads *threads, uint32_t tid);

// Each thread gets a row again when it is next mentioned.
void traced_threads_restate(struct traced_threads *threads);

// Call it about once a second. Forgets threads that have gone.
void traced_threads_tidy(struct traced_threads *threads);

// Accepts NULL.
void traced_threads_free(struct traced_threads *threads);

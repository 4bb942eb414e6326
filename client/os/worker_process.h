// Another run of this perfctl, which does a part of its work. It ends with its parent, however that ends, and
// Ctrl-C reaches it only through the parent.
#pragma once

#include <stddef.h>

#include "common/base/error.h"

enum worker_stream {
    WORKER_OUTPUT,
    WORKER_NOTES,
    WORKER_STREAMS,
};

// Returns NULL, with errno set, on failure.
struct worker_process *worker_process_start(char *const *argv);

// Waits for what it prints next, on either stream. Returns 0 once both have ended. It may be called on a
// thread of its own. `size` is at least 16 KB.
size_t worker_process_read(struct worker_process *worker, char *bytes, size_t size,
                           enum worker_stream *stream);

// Interrupts it, or with `at_once` kills it.
void worker_process_stop(const struct worker_process *worker, bool at_once);

struct worker_end {
    int exit_status, signal;
    bool failed; // it reported `error`
    struct error error;
};

// Waits for its end, and frees it.
struct worker_end worker_process_finish(struct worker_process *worker);

// The worker's first step. Returns a descriptor to which it may write one struct error, or -1 with errno set.
int worker_process_attach(void);

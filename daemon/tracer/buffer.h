// One of the kernel's trace buffers while perfd has it: an instance made for one source, or one that was
// there before and that all sources share. Nothing stops another tracer from taking the second kind.
#pragma once

#include "common/base/vec.h"
#include "daemon/platform/ftrace/ftrace_reader.h"
#include "daemon/tracer/journal.h"

struct buffer {
    struct journal *journal;
    enum ftrace_place kind;
    char *place; // NULL once it has been let go
    char *folder;
    int lock_fd;
    VEC(struct ftrace_reader *) readers; // none once it has been taken
    size_t bytes_per_cpu;

    source_set sources;
    uint32_t tracepoints;           // a bit for each that is on
    uint16_t ids[TRACEPOINT_COUNT]; // in their records

    bool taken, just_retaken;
    uint64_t checked_ns; // up to when its gaps have been reported
};

// Fails with ERROR_BUSY if another tracer is using it. `first` is the source that it is opened for.
struct buffer *buffer_open(struct journal *journal, enum ftrace_place kind, enum source first,
                           struct error *error);

bool buffer_add_source(struct buffer *buffer, enum source source, struct error *error);
void buffer_remove_source(struct buffer *buffer, enum source source);

// Returns true if another tracer has cost it events since the last call, and says when. One that has changed
// its settings has taken it for good; one that only read or cleared it has not.
bool buffer_find_interference(struct buffer *buffer, uint64_t now, struct ftrace_loss *loss);

// Puts it back as it was, and keeps only the knowledge of which sources are without it.
void buffer_let_go(struct buffer *buffer);

// Lets go, and frees it. Accepts NULL.
void buffer_close(struct buffer *buffer);

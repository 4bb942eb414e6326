// Records that wait, in order, while the loader opens a file. They are copied out of the kernel's rings, so
// that those keep draining; of a stack, only the part in use is copied. A zeroed one is empty.
#pragma once

#include "daemon/platform/perf_record.h"
#include "daemon/recorder/code/module.h"

// A record, and what was worked out when it was read.
struct pending_record {
    struct perf_record record;
    uint32_t event, cpu, cpu_index; // of a sample
    struct module *module;          // of a mapping: NULL for generated code
};

struct backlog {
    struct backlog_entry *first, *last;
    size_t bytes;
};

// Returns false if the backlog is full. Task records have room beyond what samples may use.
bool backlog_push(struct backlog *backlog, const struct pending_record *pending);

// The oldest, or NULL.
const struct pending_record *backlog_peek(const struct backlog *backlog);

void backlog_pop(struct backlog *backlog);

void backlog_clear(struct backlog *backlog);

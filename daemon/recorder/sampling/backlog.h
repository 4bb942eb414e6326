// Records that wait, in order, while the loader opens a file. They are copied out of the kernel's buffers, so
// that those keep draining; of a stack, only the part in use is copied, and in a long queue only what has
// changed. A zeroed one is empty.
#pragma once

#include "daemon/platform/perf/perf_record.h"
#include "daemon/recorder/code/module.h"

// Types of record that the recorder makes itself, so that they keep their place among the kernel's.
enum {
    // From `time` to `until_ns`, records are missing that the events' handler cannot do without; `lost` says
    // how many, or is 0.
    RECORD_GAP = 1 << 16,
    // From now on the thread is a target, and has its events. Its tid may be ALL_THREADS.
    RECORD_ADOPTION,
    FIRST_RECORD_OF_SOURCE, // this and higher ones are for a source's own use
};

enum {
    ALL_THREADS = 0
};

// A record, and what was worked out when it was read.
struct pending_record {
    struct perf_record record;
    uint64_t id;                    // of the sampled event that made it; 0 for any other record
    uint32_t event, cpu, cpu_index; // if it has an id
    uint32_t stage;                 // likewise: its enum copy_stage
    struct module *module;          // of a mapping: NULL for generated code
    uint64_t until_ns;              // of a gap
};

struct backlog {
    struct backlog_entry *first, *last;
    size_t bytes;
    struct stack_packer *packer; // once it has grown long
};

// Returns false if the backlog is full. Task records have room beyond what samples may use.
bool backlog_push(struct backlog *backlog, const struct pending_record *pending);

// The oldest, or NULL.
const struct pending_record *backlog_peek(const struct backlog *backlog);

void backlog_pop(struct backlog *backlog);

void backlog_clear(struct backlog *backlog);

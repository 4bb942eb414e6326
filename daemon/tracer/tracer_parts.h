// The inside of the tracer: its buffers, their draining, and atrace's categories.
#pragma once

#include "daemon/platform/ftrace/allowance.h"
#include "daemon/tracer/journal.h"
#include "daemon/tracer/subscriber.h"

// One of the kernel's trace buffers while perfd has it: an instance made for one source, or one that was
// there before and that all sources share. Nothing stops another tracer from taking the second kind.
struct buffer {
    struct journal *journal;
    enum ftrace_place kind;
    char *place; // NULL once it has been released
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

// Returns true if another tracer has cost it events since the last call, and says when. One that has changed
// its settings has taken it for good; one that only read or cleared it has not.
bool buffer_find_interference(struct buffer *buffer, uint64_t now, struct ftrace_loss *loss);

// All that the tracer has. Starts zeroed, but for the journal.
struct buffers {
    struct journal *journal;
    VEC(struct buffer *) open;
};

// Switches the source on, unless it is. Returns its buffer.
const struct buffer *buffers_provide(struct buffers *buffers, enum source source, struct error *error);

// Switches all other sources off, and puts back the shared buffers that are then unused.
void buffers_keep_only(struct buffers *buffers, source_set sources);

// Removes the unused instances, which takes the kernel long, and which nobody need wait for.
void buffers_remove_unused(struct buffers *buffers);

// Empties the buffers into the subscribers, merging all CPUs and buffers by time. Passes on all that happened
// before the call. Returns true if a buffer had filled enough that the next round should come soon.
bool drain_run(struct allowance *allowance, const struct buffers *buffers,
               const subscriber_list *subscribers);

// Keeps atrace's properties at what the subscribers want between them, on top of what was there before.
// Starts zeroed, but for the journal.
struct categories {
    struct journal *journal;
    string_list patterns; // of the apps' processes
};

bool categories_wanted_by(const struct subscriber *subscriber);

// Whether somebody else has set the tags since they were last updated.
bool categories_were_changed(const struct categories *categories);

// If nobody wants any, the properties are put back as they were.
bool categories_update(struct categories *categories, const subscriber_list *subscribers,
                       struct error *error);

// One CPU's part of a trace buffer, read a page at a time. Reading never blocks, and consumes the events.
#pragma once

#include "daemon/platform/ftrace/ftrace_format.h"

struct ftrace_reader;

// Events that are missing between two times. The count is 0 if it is unknown.
struct ftrace_loss {
    uint64_t count, first_ns, last_ns;
};

static inline void ftrace_loss_add(struct ftrace_loss *total, struct ftrace_loss loss)
{
    if (total->last_ns == 0 || loss.first_ns < total->first_ns)
        total->first_ns = loss.first_ns;
    if (loss.last_ns > total->last_ns)
        total->last_ns = loss.last_ns;
    total->count += loss.count;
}

// The buffer in `folder` must be empty.
struct ftrace_reader *ftrace_reader_open(const char *folder, int cpu, struct ftrace_page_layout layout,
                                         struct error *error);

// Both give the oldest record, or NULL if there is none yet; `next` first discards the one that was oldest.
// It lasts until then. Events that the kernel overwrote before they could be read are added to `overwritten`.
const struct ftrace_record *ftrace_reader_peek(struct ftrace_reader *reader, struct ftrace_loss *overwritten);
const struct ftrace_record *ftrace_reader_next(struct ftrace_reader *reader, struct ftrace_loss *overwritten);

// Whether somebody else has read or cleared the buffer since the last call. Adds what they read to `*count`.
bool ftrace_reader_was_disturbed(struct ftrace_reader *reader, uint64_t *count);

// Accepts NULL.
void ftrace_reader_close(struct ftrace_reader *reader);

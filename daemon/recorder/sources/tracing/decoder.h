// Turns the kernel's records into rows of a recording.
#pragma once

#include "daemon/platform/ftrace/ftrace_format.h"
#include "daemon/recorder/tasks/traced_threads.h"

struct decoder;

// The table of threads hears of every thread before a row names it.
struct decoder *decoder_new(struct row_sink sink, struct traced_threads *threads);

// Reads the tracepoint's format from the buffer in `folder`. Records of others are passed over.
bool decoder_learn(struct decoder *decoder, const char *folder, enum tracepoint tracepoint,
                   struct error *error);

void decoder_take(struct decoder *decoder, enum tracepoint tracepoint, const struct ftrace_record *record);

// Accepts NULL.
void decoder_free(struct decoder *decoder);

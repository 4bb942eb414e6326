// The recording that an analysis command reads: a file, standard input, or a session on the daemon.
#pragma once

#include "client/text/command.h"

// What `record` writes, and what analysis reads, when no file is named.
#define DEFAULT_RECORDING "profile.perfd"

// -i, as perf and simpleperf spell it.
extern const struct flag input_flags[];

// Opens the first operand, or -i, or the default. Returns a seekable descriptor that the caller closes, or
// -1. `name` is what to call the recording in messages.
int input_open(const struct invocation *invocation, const char **name, struct error *error);

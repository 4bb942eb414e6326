// The recording that an analysis command reads: a file, standard input, or a session on the daemon.
#pragma once

#include "client/formats/perfd/perfd_file.h"
#include "client/text/command.h"

// What `record` writes, and what analysis reads, when no file is named.
#define DEFAULT_RECORDING "profile" PERFD_EXTENSION

// What messages call an input of "-".
#define STANDARD_INPUT_NAME "standard input"

// -i, as perf and simpleperf spell it.
extern const struct flag input_flags[];

// Opens the operand `*name`, or if that is NULL, -i or the default. Returns a seekable descriptor that the
// caller closes, or -1. `*name` becomes what to call the recording in messages.
int input_open(const struct invocation *invocation, const char **name, struct error *error);

// For a name that can only be a file's.
int input_open_file(const char *path, struct error *error);

// For a file that is made from the input called `name`: that name, without its folder and extensions. The
// caller frees it.
char *input_stem(const char *name);

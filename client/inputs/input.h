// The recording that an analysis command reads: a file, a member of an archive, standard input, or a session
// on the daemon.
#pragma once

#include "client/formats/input_file.h"
#include "client/formats/perfd/perfd_file.h"
#include "client/text/command.h"

// What `record` writes, and what analysis reads, when no file is named.
#define DEFAULT_RECORDING "profile" PERFD_EXTENSION

// What messages call an input of "-".
#define STANDARD_INPUT_NAME "standard input"

// -i, as perf and simpleperf spell it.
extern const struct flag input_flags[];

// Opens the operand `name`, or if that is NULL, -i or the default. A folder stands for its only recording.
// `file` must be closed even if this fails.
bool input_open(const struct invocation *invocation, const char *name, struct input_file *file,
                struct error *error);

// The same, for a name that can only be a file's or a member's.
bool input_open_file(const char *path, struct input_file *file, struct error *error);

void input_close(struct input_file *file);

// For a file that is made from the input called `name`: that name, without its folder and extensions. The
// caller frees it.
char *input_stem(const char *name);

// Runs Android's command-line tools, and turns their failures into "cannot PURPOSE SUBJECT: why". Each waits
// for its program, so none may be called from the event loop.
#pragma once

#include <sys/types.h>

#include "common/base/error.h"

// The argument of --user.
struct user_text {
    char text[16];
};

struct user_text tool_user_of(uid_t uid);

// The line of a failed tool's output that says the most. Cuts up `output`.
const char *tool_telling_line(char *output);

// Returns what it printed, which the caller frees.
char *tool_run(char *const argv[], const char *purpose, const char *subject, struct error *error);

bool tool_run_quietly(char *const argv[], const char *purpose, const char *subject, struct error *error);

// What follows `heading` in `output`; empty if that is not there.
const char *tool_value_after(const char *output, const char *heading);

// Starts other programs from an argv, never through a shell's parsing.
#pragma once

#include <sys/types.h>

#include "common/base/error.h"

// This very binary, even after an upgrade has replaced the file.
#define OWN_BINARY "/proc/self/exe"

enum {
    PROGRAM_RUN_SECONDS = 25,
    PROGRAM_MAX_OUTPUT = 4 << 20,
};

struct program {
    const char *path; // or a name to look for on the PATH
    char *const *argv;
    bool merge_errors; // its standard error goes to its output pipe too
    int errors_fd;     // or else, if not 0, to this descriptor
    // If not NULL, this file is open for reading as its descriptor 3.
    const char *third_input;
    int third_fd; // or else, if not 0, this descriptor is
};

struct child {
    pid_t pid;
    // This process's ends of the pipes on the child's standard input and output. They do not block.
    int input, output;
};

bool program_spawn(const struct program *program, struct child *child, struct error *error);

// Outside the terminal's foreground, so that Ctrl-C does not reach it. `streams` become its standard input,
// output and errors. Returns its id, or -1 with errno set.
int program_spawn_in_background(const char *path, char *const *argv, const int streams[3]);

// Runs argv[0] to its end, so it must not be called from the event loop. Returns what it printed, errors too,
// without the last newline; the caller frees it. `*succeeded` is whether it exited with 0. A program that is
// not there is ERROR_NOT_FOUND.
char *program_run(char *const argv[], bool *succeeded, struct error *error);

// For a program that may take minutes. Another thread ends it by setting `*cancelled`.
char *program_run_long(char *const argv[], const _Atomic bool *cancelled, bool *succeeded,
                       struct error *error);

// Why one of those gave up on a program that had printed `size` bytes.
static inline void program_explain_overrun(char *const argv[], int seconds, size_t size, struct error *error)
{
    if (size < PROGRAM_MAX_OUTPUT)
        error_set(error, ERROR_IO, "%s %s did not finish within %d s", argv[0], argv[1], seconds);
    else
        error_set(error, ERROR_LIMIT, "%s %s printed more than %d MiB", argv[0], argv[1],
                  PROGRAM_MAX_OUTPUT >> 20);
}

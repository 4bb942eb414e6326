// Programs and files on an adb device. A program is given as words, each of which is quoted: there is no way
// here to hand the device's shell a script.
#pragma once

#include <stdint.h>

#include "common/base/error.h"

// Sees a program's first line while it runs. If it returns true, the line is left out of the output, and the
// program gets an empty line of input.
struct shell_prompt {
    bool (*take)(void *context, const char *line);
    void *context;
};

// Runs a program to its end, and returns its standard output without the last newline, for the caller to
// free. The notes of a perfctl there are passed on as they come. If it exits with a failure, that is
// ERROR_NOT_FOUND, with what it complained of. `prompt` may be NULL.
char *adb_shell_run(const char *serial, const char *const *argv, const struct shell_prompt *prompt,
                    struct error *error);

// The value of a system property, which the caller frees.
char *adb_shell_property(const char *serial, const char *name, struct error *error);

// Copies a program to the device, and makes the folders on its way.
bool adb_shell_push(const char *serial, const char *path, const char *destination, struct error *error);

// The size of a regular file on the device. These two say why they failed in words about "it".
bool adb_shell_file_size(const char *serial, const char *path, uint64_t *size, struct error *error);

// Writes a file of that size to `out`.
bool adb_shell_pull(const char *serial, const char *path, uint64_t size, int out, struct error *error);

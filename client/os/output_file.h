// A file that appears under its name only when it is whole. "-" is standard output.
#pragma once

#include <stdio.h>

#include "client/os/destination.h"

struct output_file;

// For what is derived from recordings, which is for the user alone.
struct output_file *output_file_open(const char *path, struct error *error);

// For what other users' programs read. It has the umask's mode, or that of the file that it replaces.
struct output_file *output_file_open_public(const char *path, struct error *error);

// For a recording. `destination` must outlive the file.
struct output_file *output_file_open_at(struct destination *destination, struct error *error);

// Finds out beforehand whether the file could be opened, and leaves nothing behind.
bool output_file_check(struct destination *destination, struct error *error);

// Refuses a path that would overwrite the recording that is being read.
bool output_file_check_distinct(const char *path, const char *recording, struct error *error);

FILE *output_file_stream(const struct output_file *file);

// Makes the file durable and gives it its name. Frees `file`, also on failure.
bool output_file_commit(struct output_file *file, struct error *error);

// Leaves whatever had the name before. Accepts NULL.
void output_file_discard(struct output_file *file);

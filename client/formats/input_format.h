// The kinds of file that perfctl reads, known by their content. Adding one is a file in this folder, a line
// here and a row in input_format.c.
#pragma once

#include "client/load/load_options.h"
#include "client/model/profile.h"

struct input_format {
    // From the file's first `size` bytes, which are all of them or at least INPUT_HEAD_BYTES.
    bool (*recognises)(const char *head, size_t size);
    struct profile *(*load)(int fd, const char *name, const struct load_options *options,
                            struct error *error);
};

enum {
    INPUT_HEAD_BYTES = 4096
};

extern const struct input_format ftrace_format;
extern const struct input_format perfd_format, perf_data_format;

// `fd` must be seekable, and stays the caller's.
struct profile *input_format_load(int fd, const char *name, const struct load_options *options,
                                  struct error *error);

// The kinds of file that perfctl reads, known by their content. Adding one is a folder here, a line below and
// a row in input_format.c.
#pragma once

#include "client/formats/unpack/input_stream.h"
#include "client/load/load_options.h"
#include "client/model/profile.h"

struct input_format {
    const char *noun;        // for errors, with its article
    const char *patterns[3]; // of its files in a folder, the likeliest first
    // From the first `size` unpacked bytes, which are all of them or INPUT_HEAD_BYTES.
    bool (*recognises)(const char *head, size_t size);
    // It has one of these. Only the first can read a compressed file.
    struct profile *(*load_stream)(struct input_stream *stream, const struct load_options *options,
                                   struct error *error);
    struct profile *(*load_file)(int fd, const char *name, const struct load_options *options,
                                 struct error *error);
};

extern const struct input_format perfd_format, perf_data_format, perfetto_trace_format, ftrace_format;

// `fd` must be seekable, and stays the caller's.
struct profile *input_format_load(int fd, const char *name, const struct load_options *options,
                                  struct error *error);

// Sets the error that names every format.
bool input_format_refuse(const char *name, struct error *error);

// The files of the first pattern that has any, since a folder of recordings may hold other things, such as a
// log.
string_list input_format_list(const char *folder);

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
    // It has one of these. The second costs a temporary copy of a file that is compressed.
    struct profile *(*load_stream)(struct input_stream *stream, const struct load_options *options,
                                   struct error *error);
    struct profile *(*load_file)(int fd, const char *name, const struct load_options *options,
                                 struct error *error);
    // Optional. Reads on, to tell a recording from the other files of an archive or a folder.
    bool (*confirms)(struct input_stream *stream);
    bool is_repetitive; // so that it may expand further than others
};

extern const struct input_format perfd_format, perf_data_format, simpleperf_proto_format,
    art_method_trace_format, perfetto_trace_format, ftrace_format;

// NULL for none.
const struct input_format *input_format_recognise(const struct input_stream *stream);

// The caller tells of a stream that has failed or is cut.
struct profile *input_format_load(struct input_stream *stream, const struct load_options *options,
                                  struct error *error);

// Sets the error that says what the file is instead, or else names every format.
bool input_format_refuse(const struct input_stream *stream, struct error *error);

// The one that a folder with both stands for. Either may be NULL.
const struct input_format *input_format_preferred(const struct input_format *one,
                                                  const struct input_format *other);

#include "client/formats/input_format.h"

#include "client/os/system.h"

// The first to recognise a file reads it. Nearly any text passes for ftrace's, so that stays last.
static const struct input_format *const formats[] = {
    &perfd_format,
    &perf_data_format,
    &perfetto_trace_format,
    &ftrace_format,
};

static const struct input_format *recognise(const struct input_stream *stream)
{
    for (size_t i = 0; stream->head_size && i < COUNT_OF(formats); i++)
        if ((formats[i]->load_stream || !stream->unpacker) &&
            formats[i]->recognises(stream->head, stream->head_size))
            return formats[i];
    // These say what is wrong with it.
    return stream->unpacker ? &ftrace_format : &perfd_format;
}

struct profile *input_format_load(int fd, const char *name, const struct load_options *options,
                                  struct error *error)
{
    struct input_stream stream;
    input_stream_open(&stream, fd, name);
    const struct input_format *format = recognise(&stream);
    struct profile *profile = format->load_stream ? format->load_stream(&stream, options, error)
                                                  : format->load_file(fd, name, options, error);
    input_stream_close(&stream);
    return profile;
}

bool input_format_refuse(const char *name, struct error *error)
{
    error_set(error, ERROR_BAD_RECORDING, "%s is not", name);
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        error_set(error, error->code, "%s%s %s", error->message,
                  i + 1 == COUNT_OF(formats) ? " or"
                  : i                        ? ","
                                             : "",
                  formats[i]->noun);
    return false;
}

string_list input_format_list(const char *folder)
{
    string_list paths = {0};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        for (size_t n = 0; !paths.count && n < COUNT_OF(formats[i]->patterns) && formats[i]->patterns[n]; n++)
            paths = system_list(folder, formats[i]->patterns[n]);
    return paths;
}

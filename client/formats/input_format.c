#include "client/formats/input_format.h"

#include "client/formats/unread_formats.h"

// The first to recognise a file reads it. Nearly any text passes for ftrace's, so that stays last. A folder
// stands for the first kind that it has.
static const struct input_format *const formats[] = {
    &perfd_format,          &perf_data_format, &simpleperf_proto_format, &art_method_trace_format,
    &perfetto_trace_format, &ftrace_format,
};

const struct input_format *input_format_recognise(const struct input_stream *stream)
{
    if (unread_format_of(stream))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i]->recognises(stream->head, stream->head_size))
            return formats[i];
    return NULL;
}

struct profile *input_format_load(struct input_stream *stream, const struct load_options *options,
                                  struct error *error)
{
    const struct input_format *format = input_format_recognise(stream);
    if (!format) {
        // Damage, or a bomb, would be the better explanation.
        if (!unread_format_of(stream))
            input_stream_skip_to_end(stream);
        input_format_refuse(stream, error);
        return NULL;
    }
    if (format->load_stream)
        return format->load_stream(stream, options, error);
    stream->totals->is_repetitive = format->is_repetitive;
    int fd = input_stream_as_file(stream, error);
    return fd < 0 ? NULL : format->load_file(fd, stream->name, options, error);
}

bool input_format_refuse(const struct input_stream *stream, struct error *error)
{
    const char *name = stream->name, *words = unread_format_guess(stream);
    if (words)
        return FAIL(error, ERROR_BAD_RECORDING, "%s %s", name, words);
    error_set(error, ERROR_BAD_RECORDING, "%s is not", name);
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        error_set(error, error->code, "%s%s %s", error->message,
                  i + 1 == COUNT_OF(formats) ? " or"
                  : i                        ? ","
                                             : "",
                  formats[i]->noun);
    return false;
}

const struct input_format *input_format_preferred(const struct input_format *one,
                                                  const struct input_format *other)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i] == one || formats[i] == other)
            return formats[i];
    return NULL;
}

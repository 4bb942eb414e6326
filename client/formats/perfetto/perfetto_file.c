// A trace in Perfetto's protobuf format. common/perfetto decodes it, and this fills in the profile.
#include "client/formats/input_format.h"
#include "client/formats/perfetto/perfetto_loader.h"
#include "client/text/layout.h"

enum {
    READ_BYTES = 256 << 10
};

static void take_event(void *context, const struct trace_event *event)
{
    struct perfetto_loader *loader = context;
    builder_trace_event(loader->builder, event);
}

static bool conclude(struct perfetto_loader *loader, const struct perfetto_summary *summary,
                     const struct input_stream *stream, struct error *error)
{
    if (stream->failed) {
        *error = stream->error;
        return false;
    }
    struct profile *profile = builder_profile(loader->builder);
    profile->start_ns = summary->start_ns;
    profile->end_ns = summary->end_ns;
    builder_sources(loader->builder, summary->sources, 0);
    VEC_EACH (counted, &summary->problems)
        builder_note(loader->builder, counted->problem->is_fault ? NOTE_PROBLEM : NOTE_PLAIN, "%s %s%s %s",
                     format_count(counted->count).text, counted->problem->noun, plural(counted->count),
                     counted->problem->rest);
    return true;
}

static struct profile *load(struct input_stream *stream, const struct load_options *options,
                            struct error *error)
{
    struct perfetto_loader loader = {.builder = builder_new(stream->name, options, 0, 0)};
    builder_profile(loader.builder)->origin.tool = TOOL_PERFETTO;
    struct perfetto_decoder *decoder =
        perfetto_decoder_new((struct perfetto_listener){.context = &loader, .event = take_event});
    void *buffer = xmalloc(READ_BYTES);
    for (size_t size; (size = input_stream_read(stream, buffer, READ_BYTES));)
        perfetto_decoder_feed(decoder, buffer, size);
    free(buffer);

    bool is_read = conclude(&loader, perfetto_decoder_finish(decoder), stream, error);
    perfetto_decoder_free(decoder);
    return builder_finish(loader.builder, is_read, error);
}

static bool recognises(const char *head, size_t size)
{
    return perfetto_recognise(head, size);
}

const struct input_format perfetto_trace_format = {
    "a Perfetto trace", {"*.perfetto-trace", "*.pftrace", "*.pftrace.gz"}, recognises, .load_stream = load};

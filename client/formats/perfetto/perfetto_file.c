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
    if (!supplement_replaces(&loader->supplement, event))
        builder_trace_event(loader->builder, event);
    if (event->kind == TRACE_KIND(THREAD))
        perfetto_samples_describe(&loader->samples, event);
}

static void take_sample(void *context, const struct perfetto_sample *sample)
{
    perfetto_samples_add(&((struct perfetto_loader *)context)->samples, sample);
}

static void take_heap_dump(void *context, const struct perfetto_heap_dump *dump)
{
    perfetto_heaps_add(&((struct perfetto_loader *)context)->heaps, dump);
}

static void take_symbol(void *context, const struct perfetto_symbol *symbol)
{
    perfetto_stacks_add_symbol(((struct perfetto_loader *)context)->samples.stacks, symbol);
}

static void take_renaming(void *context, const struct perfetto_renaming *renaming)
{
    perfetto_stacks_add_renaming(((struct perfetto_loader *)context)->samples.stacks, renaming);
}

static void take_package(void *context, const char *name, uint32_t uid)
{
    builder_package(((struct perfetto_loader *)context)->builder, name, uid);
}

static void take_process_owner(void *context, uint32_t pid, uint32_t uid)
{
    builder_process_owner(((struct perfetto_loader *)context)->builder, pid, uid);
}

static void describe_device(struct builder *builder, const struct perfetto_summary *summary)
{
    struct profile_origin *origin = &builder_profile(builder)->origin;
    origin->kernel = builder_text(builder, summary->kernel_release);
    origin->architecture = builder_text(builder, summary->architecture);
    origin->model = builder_text(builder, summary->model);
    origin->build_fingerprint = builder_text(builder, summary->build_fingerprint);
    origin->cpus = summary->cpus;
}

static void take_supplement(void *context, const void *bytes, size_t size)
{
    struct perfetto_loader *loader = context;
    supplement_read(&loader->supplement, bytes, size);
}

static void note_problems(struct builder *builder, const char *name, const struct perfetto_summary *summary)
{
    if (summary->is_cut)
        builder_note(builder, NOTE_PROBLEM,
                     "%s is cut short or damaged after %s packet%s, and what came after is missing", name,
                     format_count(summary->packets).text, plural(summary->packets));
    VEC_EACH (counted, &summary->problems)
        builder_note(builder, counted->problem->is_fault ? NOTE_PROBLEM : NOTE_PLAIN, "%s %s%s %s",
                     format_count(counted->count).text, counted->problem->noun, plural(counted->count),
                     counted->problem->rest);
    if (*summary->atrace_errors)
        builder_note(builder, NOTE_PLAIN, "atrace said: %.*s", (int)strcspn(summary->atrace_errors, "\n"),
                     summary->atrace_errors);
}

static bool conclude(struct perfetto_loader *loader, const struct perfetto_summary *summary,
                     const struct input_stream *stream, struct error *error)
{
    if (stream->failed) {
        *error = stream->error;
        return false;
    }
    if (summary->expands_too_far)
        return FAIL(
            error, ERROR_LIMIT,
            "%s has compressed packets that expand to more than 100 times its size, which is the limit",
            stream->name);
    if (!summary->packets)
        return FAIL(error, ERROR_BAD_RECORDING,
                    "%s is a Perfetto trace that is cut short or damaged in its first packet", stream->name);
    struct profile *profile = builder_profile(loader->builder);
    profile->start_ns = summary->start_ns;
    profile->end_ns = summary->end_ns;
    describe_device(loader->builder, summary);
    builder_sources(loader->builder, summary->sources, 0);
    // A kernel that lacks a tracepoint gives nothing, which must not read as nothing having happened.
    for (size_t source = 0; source < SOURCE_COUNT; source++)
        if (summary->asked & ~summary->given & SOURCE_BIT(source))
            profile->origin.left_out[source] =
                "Perfetto was asked for them, and the device's kernel gave none";
    note_problems(loader->builder, stream->name, summary);
    return true;
}

// A terminal puts a carriage return before each line feed, and every packet starts with one.
static bool has_terminal_line_ends(const char *head, size_t size)
{
    size_t line_feeds = 0;
    for (size_t i = 0; i < size; i++) {
        if (head[i] == '\n' && (!i || head[i - 1] != '\r'))
            return false;
        line_feeds += head[i] == '\n';
    }
    return line_feeds > 0;
}

static struct profile *load(struct input_stream *stream, const struct load_options *options,
                            struct error *error)
{
    if (has_terminal_line_ends(stream->head, stream->head_size)) {
        error_set(error, ERROR_BAD_RECORDING,
                  "%s is a Perfetto trace that was copied as text, which spoils it; fetch it with adb pull "
                  "or adb exec-out",
                  stream->name);
        return NULL;
    }
    struct perfetto_loader loader = {.builder = builder_new(stream->name, options, 0, 0)};
    loader.supplement.builder = loader.builder;
    builder_profile(loader.builder)->origin.tool = TOOL_PERFETTO;
    loader.samples = (struct perfetto_samples){
        loader.builder, .stacks = perfetto_stacks_new(loader.builder, options->naming)};
    loader.heaps = (struct perfetto_heaps){loader.builder, .stacks = loader.samples.stacks};
    struct perfetto_decoder *decoder =
        perfetto_decoder_new((struct perfetto_listener){.context = &loader,
                                                        .event = take_event,
                                                        .sample = take_sample,
                                                        .heap_dump = take_heap_dump,
                                                        .symbol = take_symbol,
                                                        .renaming = take_renaming,
                                                        .package = take_package,
                                                        .process_owner = take_process_owner,
                                                        .supplement = take_supplement});
    void *buffer = xmalloc(READ_BYTES);
    bool goes_on = true;
    for (size_t size; goes_on && (size = input_stream_read(stream, buffer, READ_BYTES));) {
        perfetto_decoder_allow_unpacking(decoder, input_expansion_limit(stream->totals->file_bytes));
        goes_on = perfetto_decoder_feed(decoder, buffer, size);
    }
    free(buffer);

    const struct perfetto_summary *summary = perfetto_decoder_finish(decoder);
    bool is_read = conclude(&loader, summary, stream, error);
    supplement_finish(&loader.supplement, summary);
    perfetto_decoder_free(decoder);
    perfetto_heaps_finish(&loader.heaps, &loader.samples.process_names);
    perfetto_samples_finish(&loader.samples);
    perfetto_stacks_free(loader.samples.stacks);
    return builder_finish(loader.builder, is_read, error);
}

static bool recognises(const char *head, size_t size)
{
    return perfetto_recognise(head, size);
}

const struct input_format perfetto_trace_format = {
    "a Perfetto trace", {"*.perfetto-trace", "*.pftrace", "*.pftrace.gz"}, recognises, .load_stream = load};

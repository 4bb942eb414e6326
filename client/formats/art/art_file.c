// Loads an ART method trace, as Android Studio, Macrobenchmark, `am profile` and android.os.Debug save it.
#include "client/formats/art/art_stacks.h"
#include "client/formats/input_format.h"
#include "client/formats/whole_input.h"
#include "client/text/layout.h"
#include "common/base/clock.h"

// No device has been up for 30 years.
#define EARLIEST_DATE_NS (UINT64_C(30) * 365 * 24 * 3600 * NS_PER_SECOND)

static void note_method(const struct art_trace *trace, const struct art_findings *found,
                        struct builder *builder)
{
    if (trace->is_of_messages)
        builder_note(builder, NOTE_PLAIN, "each method of this trace is a looper's message");
    else if (found->is_sampled)
        builder_note(builder, NOTE_PLAIN,
                     "the trace's records are those of sampling, so it has no call counts, and the time "
                     "between two samples goes to the first one's stack; native code counts as the method "
                     "that called it");
    else
        builder_note(
            builder, NOTE_CAVEAT,
            "the trace's records are those of instrumentation: %s, but timing each call slows it, so "
            "small methods seem far more costly than they are; for true times, use sampling",
            trace->omits_methods ? "ART's low-overhead mode leaves some calls out"
                                 : "the event calls counts every call");
    if (!trace->has_cpu)
        builder_note(builder, NOTE_PLAIN, "it has only the wall clock, so running and waiting count alike");
    if (!trace->has_wall)
        builder_note(builder, NOTE_CAVEAT,
                     "it has only the threads' CPU clocks, so it has no waits, and a moment or a time range "
                     "is on each thread's own clock");
    if (found->unknown_cpu_ns)
        builder_note(builder, NOTE_PLAIN,
                     "ART reads a thread's CPU clock only when its stack changes, so the %s that threads "
                     "then stayed in their last stacks is only in --time wall and -e cpu-unknown",
                     format_duration(found->unknown_cpu_ns).text);
    if (found->open_threads)
        builder_note(builder, NOTE_PLAIN,
                     "after its stack's last change a sampled thread may have waited, run on or ended, so up "
                     "to %s of %s thread%s is in no figure",
                     format_duration(found->open_ns).text, format_count(found->open_threads).text,
                     plural(found->open_threads));
}

static void note_flaws(const struct art_trace *trace, const struct art_findings *found,
                       struct builder *builder)
{
    const struct profile *profile = builder_profile(builder);
    if (trace->overflowed)
        builder_note(builder, NOTE_PROBLEM,
                     "ART's buffer filled, so the records end %s into a trace of %s, and sooner for some "
                     "threads; give it a larger buffer, or use streaming or sampling",
                     format_duration(profile->end_ns - profile->start_ns).text,
                     format_duration(trace->elapsed_ns).text);
    if (trace->is_cut)
        builder_note(builder, NOTE_PROBLEM,
                     "%s is cut short or damaged after %s record%s, and what came after is missing%s",
                     profile->name, format_count(trace->record_count).text, plural(trace->record_count),
                     trace->has_summary ? ""
                                        : "; so is its summary, and its clock is taken to be the usual one");
    if (trace->has_damaged_names)
        builder_note(builder, NOTE_PROBLEM,
                     "%s is damaged in its list of threads and methods, so some names are missing or wrong",
                     profile->name);
    if (trace->rate_is_guessed)
        builder_note(builder, NOTE_PROBLEM,
                     "this ART did not write how fast its clock ticks, so wall times are inferred from the "
                     "trace's length, and are too long if no method ran at its ends");
    if (trace->wraps)
        builder_note(
            builder, NOTE_CAVEAT,
            "before version 4 a trace's clock wraps every 71 minutes, so a thread that had no record "
            "for that long loses that time, and its later records seem earlier");
    if (found->stray_exits || found->skipped_exits)
        builder_note(builder, NOTE_PROBLEM,
                     "%s exit%s had no entry and %s call%s no exit, so some time is in the wrong method",
                     format_count(found->stray_exits).text, plural(found->stray_exits),
                     format_count(found->skipped_exits).text, plural(found->skipped_exits));
    if (found->unnamed_methods)
        builder_note(builder, NOTE_PLAIN, "the trace has no name for %s of its methods",
                     format_count(found->unnamed_methods).text);
    if (found->too_deep)
        builder_note(builder, NOTE_CAVEAT,
                     "%s call%s lay deeper than %s frames, and the callers past that are left out",
                     format_count(found->too_deep).text, plural(found->too_deep),
                     format_count(PROFILE_MAX_DEPTH).text);
}

static struct profile *build(struct art_trace *trace, const char *name, const struct load_options *options,
                             struct error *error)
{
    bool is_date = trace->start_ns >= EARLIEST_DATE_NS;
    uint64_t start_ns = is_date || !trace->start_ns ? NS_PER_SECOND : trace->start_ns;
    struct builder *builder = builder_new(name, options, start_ns, start_ns);
    struct profile_origin *origin = &builder_profile(builder)->origin;
    origin->tool = TOOL_ART;
    origin->started_unix_ns = is_date && trace->start_ns <= INT64_MAX ? trace->start_ns : 0;
    struct art_findings found = art_add_stacks(trace, builder);
    note_flaws(trace, &found, builder);
    note_method(trace, &found, builder);
    return builder_finish(builder, true, error);
}

static struct profile *load(struct input_stream *stream, const struct load_options *options,
                            struct error *error)
{
    struct art_trace trace = {0};
    struct bytes file;
    bool is_read =
        whole_input_read(stream, &file, error) && art_trace_read(&trace, file, stream->name, error);
    free((void *)file.next);
    struct profile *profile = is_read ? build(&trace, stream->name, options, error) : NULL;
    art_trace_free(&trace);
    return profile;
}

const struct input_format art_method_trace_format = {
    "an ART method trace", {"*.trace"}, art_trace_recognises, .load_stream = load};

// perfctl export: a recording in another tool's format.
#include <string.h>

#include "client/analysis/verdict.h"
#include "client/inputs/input.h"
#include "client/inputs/report_input.h"
#include "client/os/output_file.h"
#include "client/os/terminal.h"
#include "client/report/exports/export_format.h"
#include "client/text/print.h"

static const struct flag export_flags[] = {
    {"format", 0, "FORMAT", EXPORT_FORMATS_HELP},
    {"output", 'o', "FILE", "where to write; - is standard output, and the default"},
    {0},
};

struct job {
    const struct export_format *format;
    const char *path; // NULL for standard output
    struct profile *profile;
    uint32_t event;
    const char *note; // the format's; may be NULL
};

static bool write_file(const struct job *job, struct error *error)
{
    if (!output_file_check_distinct(job->path, job->profile->name, error))
        return false;
    struct output_file *file = output_file_open(job->path, error);
    if (!file)
        return false;
    job->format->write(job->profile, job->event, output_file_stream(file));
    return output_file_commit(file, error);
}

static json_t *result_json(const struct job *job, const struct tally *tally, const struct verdict *verdict)
{
    const struct profile *profile = job->profile;
    json_t *result = json_pack("{s:s,s:o,s:I,s:I,s:I,s:o}", "format", export_format_name_of(job->format),
                               "event", json_text(profile->events.items[job->event].name), "samples",
                               (json_int_t)tally->all.samples, "lost",
                               (json_int_t)profile_lost_samples(profile, job->event), "truncated",
                               (json_int_t)tally->truncated, "quality", verdict_json(verdict, profile));
    if (job->path)
        json_object_set_new(result, "output", json_text(job->path));
    else
        json_object_set_new(result, job->format->json_key, job->format->to_json(profile, job->event));
    return result;
}

// The other tool will not know what is missing, so the user hears it here.
static void print_outcome(const struct invocation *invocation, const struct job *job)
{
    const struct profile *profile = job->profile;
    if (profile->events.count > 1 && !job->format->without_samples && !report_input_names_event(invocation)) {
        char *others = profile_event_names(profile, ~EVENT_BIT(job->event));
        print_note("%s %s alone; -e chooses another event: %s",
                   job->format->holds_all ? "its viewer will show" : "this is",
                   profile->events.items[job->event].name, others);
        free(others);
    }
    if (job->note)
        print_note("%s", job->note);
    tally_list tallies = tally_events(profile, EVENT_BIT(job->event), (struct tally_request){0});
    bool has_other_rows =
        job->format->without_samples || job->format->holds_all || job->format == &csv_format;
    if (!*profile->events.items[job->event].name && !has_other_rows)
        print_note("%s has no samples, so this export is empty; --format perfetto holds its other events",
                   profile->name);
    struct verdict verdict = verdict_reach(profile, &tallies);
    VEC_EACH (problem, &verdict.problems)
        print_note("%s", *problem);
    if (invocation->json)
        print_json(result_json(job, &tallies.items[0], &verdict));
    verdict_free(&verdict);
    tally_list_free(&tallies);
}

static bool run_export(struct invocation *invocation, struct error *error)
{
    const char *path = flag_output(invocation);
    struct job job = {.format = export_format_find(flag_value(invocation, "format"), error),
                      .path = path && strcmp(path, "-") != 0 ? path : NULL};
    if (job.format && !job.format->to_json && !job.path && invocation->json)
        return FAIL(error, ERROR_USAGE, "--json takes standard output, so name a file for %s with -o",
                    export_format_name_of(job.format));
    // A terminal would obey the escapes in its names.
    if (job.format && job.format->binary && !job.path && terminal_is_behind(stdout))
        return FAIL(error, ERROR_USAGE, "%s is not text, so name a file for it with -o, or use a pipe",
                    export_format_name_of(job.format));
    if (!job.format)
        return false;
    struct load_options options = {.keeps_trace_log = job.format->holds_all};
    if (!(job.profile = report_input_load_with(invocation, options, &job.event, error)))
        return false;

    // A wait is one sample however long it is, so a flame graph of samples would hide the longest.
    const struct profile_event *event = &job.profile->events.items[job.event];
    if (!flag_given(invocation, "format") && (event_has_waits(event) || event->is_timed))
        job.format = &folded_time_format;
    if (event->is_timed && job.format != &folded_time_format && !job.format->without_samples)
        job.note = "each sample is a stretch of time of its own length, so go by weights, not by counts; "
                   "--format folded-time and pprof show those";
    bool fits = !job.format->check || job.format->check(job.profile, job.event, &job.note, error);
    bool written = fits && (!job.path || write_file(&job, error));
    if (written)
        print_outcome(invocation, &job);
    // Last, so that errno still tells main of a reader that has seen enough.
    if (written && !job.path && !invocation->json)
        job.format->write(job.profile, job.event, stdout);
    profile_free(job.profile);
    return written;
}

const struct command export_command = {
    .name = "export",
    .operands = "[FILE]",
    .summary = "Write a recording in another tool's format",
    .details =
        "FILE is a recording, a session's id, or - for standard input; by default, " DEFAULT_RECORDING ".\n"
        "For waits, the default format is folded-time.\n"
        "Reasons not to trust the figures go to standard error.",
    .example = "perfctl export app.perfd --format folded | flamegraph.pl > app.svg",
    .flags = {export_flags, selection_flags, input_flags},
    .max_operands = 1,
    .paths = PATHS_ALL,
    .run = run_export,
};

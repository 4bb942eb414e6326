// perfctl annotate: a function's time, by source line.
#include <inttypes.h>
#include <string.h>

#include "client/analysis/line_costs.h"
#include "client/analysis/verdict.h"
#include "client/inputs/input.h"
#include "client/inputs/report_input.h"
#include "client/load/naming/source_text.h"
#include "client/model/java.h"
#include "client/os/files.h"
#include "client/text/layout.h"
#include "client/text/print.h"

enum {
    DEFAULT_CONTEXT = 3
};

static const struct flag annotate_flags[] = {
    {"source", 0, "DIR", "look for the source files here too; may be repeated"},
    {"context", 0, "N", "lines to show around each that has samples (default 3)"},
    {0},
};

struct job {
    const char *name;
    string_list source_folders;
    uint64_t context;
    struct profile *profile;
    const struct tally *tally;
    line_cost_list lines;
};

// A function's lines in one file.
struct part {
    const struct line_cost *first, *end;
    struct source_text text;
};

static const struct profile_library *library_of(const struct profile *profile, uint32_t function)
{
    return &profile->libraries.items[profile->functions.items[function].library];
}

static const char *why_no_lines(const struct profile_library *library)
{
    if (library->has_several_builds)
        return "it was recorded with more than one build id, so no file of it is used";
    switch (library->lines) {
    case LINES_READ:
        return "the file has DWARF, but none for that function; build its source file with -g";
    case LINES_DAMAGED:
        return "the file has DWARF that cannot be read";
    case LINES_IN_MISSING_FILE:
        return "they were moved to a separate debug file; name its folder with --symbols";
    case LINES_NOT_IN_FILE:
        return library->has_symbol_table
                   ? "the file has no DWARF; build it with -g, or name the folder of the unstripped file "
                     "with --symbols"
                   : "the file was stripped; name the folder of the unstripped one with --symbols";
    default:
        return *library->build_id ? "no file of that build was found; name its folder with --symbols"
                                  : "such a file is used only at its recorded path under --symbols, which is "
                                    "/ for this machine";
    }
}

static bool check_lines(const struct job *job, struct error *error)
{
    const struct profile *profile = job->profile;
    VEC_EACH (line, &job->lines)
        if (line->line)
            return true;
    if (job->lines.count == 0)
        return FAIL(error, ERROR_NOT_FOUND, "%s has no samples %s%sunder a function named '%s'",
                    profile->name, profile->selection, *profile->selection ? " and " : "", job->name);

    const struct profile_library *library = library_of(profile, job->lines.items[0].function);
    if (library->kind != CODE_FILE || java_home_of(library) != NOT_JAVA)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "'%s' is in %s, and only native programs and libraries have source lines", job->name,
                    library->base_name);
    return FAIL(error, ERROR_NOT_FOUND, "no source lines were found for '%s' in %s, whose build id is %s: %s",
                job->name, library->base_name, *library->build_id ? library->build_id : "missing",
                why_no_lines(library));
}

static struct part open_part(const struct job *job, const struct line_cost *first)
{
    struct part part = {first, first, {0}};
    while (part.end < job->lines.items + job->lines.count && part.end->function == first->function &&
           strcmp(part.end->source, first->source) == 0)
        part.end++;
    if (!first->line)
        return part;
    part.text = source_text_find(first->source, &job->source_folders);
    uint64_t started = job->profile->origin.started_unix_ns;
    if (!part.text.path)
        print_note("%s was not found, so its lines have no text; --source names a folder that has it",
                   first->source);
    else if (part.text.is_too_large)
        print_note("%s is over the limit of %d MiB, so its lines have no text", part.text.path,
                   MAX_SOURCE_MIB);
    else if (started && part.text.modified_unix_ns > started)
        print_note("%s is newer than the recording, so its lines may have moved", part.text.path);
    return part;
}

static void print_row(const struct job *job, const struct part *part, uint64_t line,
                      const struct line_cost *cost)
{
    uint64_t all = job->tally->all.weight;
    const char *text = source_text_line(&part->text, line);
    char number[24] = "?";
    if (line)
        snprintf(number, sizeof number, "%" PRIu64, line);
    print_line(stdout, "%6s %7s %8s %6s%s%s",
               cost && cost->self.samples ? format_share(cost->self.weight, all).text : "",
               cost ? format_share(cost->total.weight, all).text : "",
               cost ? format_count(cost->total.samples).text : "", number, text && *text ? "  " : "",
               text ? text : "");
}

static void print_part(const struct job *job, const struct part *part)
{
    const struct profile *profile = job->profile;
    putchar('\n');
    print_line(stdout, "%s in %s", profile->functions.items[part->first->function].name,
               library_of(profile, part->first->function)->base_name);
    print_line(stdout, "%s",
               part->text.path     ? part->text.path
               : part->first->line ? part->first->source
                                   : "where no line is known");
    printf("%6s %7s %8s %6s\n", "Self", "Total", "Samples", "Line");

    uint64_t context = part->text.lines.count ? job->context : 0, shown = 0;
    for (const struct line_cost *cost = part->first; cost < part->end; cost++) {
        uint64_t line = MAX(shown + 1, cost->line - MIN(cost->line, context));
        if (shown && line > shown + 1 && context)
            printf("%30s\n", "...");
        for (; line < cost->line; line++)
            print_row(job, part, line, NULL);
        print_row(job, part, shown = cost->line, cost);
        uint64_t last = MIN(cost->line + context, cost + 1 < part->end ? cost[1].line - 1 : UINT64_MAX);
        while (shown < MIN(last, part->text.lines.count))
            print_row(job, part, ++shown, NULL);
    }
}

static void add_part_json(const struct job *job, const struct part *part, json_t *lines)
{
    for (const struct line_cost *cost = part->first; cost < part->end; cost++) {
        const char *text = source_text_line(&part->text, cost->line);
        json_array_append_new(
            lines, json_pack("{s:o,s:o,s:o,s:o,s:o,s:I,s:I,s:I,s:I}", "function",
                             json_text(job->profile->functions.items[cost->function].name), "library",
                             json_text(library_of(job->profile, cost->function)->path), "file",
                             cost->line ? json_text(cost->source) : json_null(), "line",
                             cost->line ? json_integer(cost->line) : json_null(), "text",
                             text ? json_text(text) : json_null(), "self", (json_int_t)cost->self.samples,
                             "total", (json_int_t)cost->total.samples, "self_weight",
                             (json_int_t)cost->self.weight, "total_weight", (json_int_t)cost->total.weight));
    }
}

static void print_annotation(const struct job *job, const struct verdict *verdict, bool json)
{
    const struct profile_event *event = &job->profile->events.items[job->tally->event];
    json_t *lines = json_array();
    if (!json)
        print_line(stdout, "%s: shares are of all %s samples", event->name,
                   format_count(job->tally->all.samples).text);
    for (const struct line_cost *next = job->lines.items; next < job->lines.items + job->lines.count;) {
        struct part part = open_part(job, next);
        if (json)
            add_part_json(job, &part, lines);
        else
            print_part(job, &part);
        source_text_free(&part.text);
        next = part.end;
    }
    if (json)
        print_json(json_pack("{s:o,s:o,s:I,s:I,s:O,s:o}", "event", json_text(event->name), "unit",
                             json_text(event->unit), "samples", (json_int_t)job->tally->all.samples, "weight",
                             (json_int_t)job->tally->all.weight, "lines", lines, "quality",
                             verdict_json(verdict, job->profile)));
    json_decref(lines);
    VEC_EACH (problem, &verdict->problems)
        print_note("%s", *problem);
}

static bool annotate(struct job *job, uint32_t event, bool json, struct error *error)
{
    job->lines = line_costs_tally(job->profile, event, job->name);
    if (!check_lines(job, error))
        return false;
    tally_list tallies = tally_events(job->profile, EVENT_BIT(event), (struct tally_request){0});
    struct verdict verdict = verdict_reach(job->profile, &tallies);
    job->tally = &tallies.items[0];
    print_annotation(job, &verdict, json);
    verdict_free(&verdict);
    tally_list_free(&tallies);
    return true;
}

static bool run_annotate(struct invocation *invocation, struct error *error)
{
    // What is left of the operands names the recording.
    char **last = &invocation->operands.items[--invocation->operands.count];
    struct job job = {.name = *last, .context = DEFAULT_CONTEXT};
    *last = NULL;
    if (!invocation->operands.count && !flag_given(invocation, "input") && strpbrk(job.name, "./") &&
        file_exists(job.name))
        return FAIL(error, ERROR_USAGE, "name a function after %s; 'perfctl report' lists them", job.name);
    size_t cursor = 0;
    for (const char *folder; (folder = flag_next(invocation, "source", &cursor));)
        VEC_PUSH(&job.source_folders, xstrdup(folder));

    uint32_t event;
    bool printed = flag_number(invocation, "context", 0, UINT32_MAX, &job.context, error) &&
                   (job.profile = report_input_load_with_lines(invocation, job.name, &event, error)) &&
                   annotate(&job, event, invocation->json, error);
    VEC_FREE(&job.lines);
    profile_free(job.profile);
    string_list_free(&job.source_folders);
    return printed;
}

const struct command annotate_command = {
    .name = "annotate",
    .operands = "[FILE] FUNCTION",
    .summary = "Show a function's time by source line",
    .details =
        "FILE is a recording, a session's id, or - for standard input; by default, " DEFAULT_RECORDING ".\n"
        "The lines come from a build with -g: the recorded file itself, or one under --symbols.\n"
        "Self is the time in a line's own code, and total includes what it calls, inlined or not.",
    .example = "perfctl annotate app.perfd Mixer::render --symbols app/build --source app/src",
    .flags = {annotate_flags, selection_flags, input_flags},
    .min_operands = 1,
    .max_operands = 2,
    .paths = PATHS_BUT_LAST,
    .run = run_annotate,
};

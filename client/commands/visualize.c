// perfctl visualize: a recording as one page.
#include <string.h>

#include "client/analysis/explain/command_line.h"
#include "client/commands/commands.h"
#include "client/inputs/input.h"
#include "client/inputs/report_input.h"
#include "client/model/time_view.h"
#include "client/os/browser.h"
#include "client/os/files.h"
#include "client/os/output_file.h"
#include "client/report/page/page.h"
#include "client/text/print.h"
#include "client/text/units.h"
#include "common/base/environment.h"
#include "common/base/io.h"
#include "common/base/text.h"

static const struct flag visualize_flags[] = {
    {"output", 'o', "FILE", "where to write (default: the recording's name with .html, in this folder)"},
    {"no-browser", 0, NULL, "do not open the page"},
    {"frames", 0, "N", "show costs per frame, taking the recording as N frames"},
    {0},
};

// Such as a systrace, which is a recording too.
static bool is_another_programs(const char *path)
{
    char head[1024];
    return file_status(path).kind == FILE_REGULAR &&
           !(io_read_text(head, sizeof head, "%s", path) && strstr(head, PAGE_SIGNATURE));
}

static char *choose_path(const struct invocation *invocation, const struct profile *profile)
{
    const char *output = flag_output(invocation), *name = text_basename(profile->name);
    if (output)
        return xstrdup(output);
    char *stem = input_stem(profile->name), *path = xasprintf("%s.html", stem);
    free(stem);
    while (strcmp(path, name) == 0 || is_another_programs(path)) {
        char *next = xasprintf("%.*s.report.html", (int)(strlen(path) - strlen(".html")), path);
        free(path);
        path = next;
    }
    return path;
}

static bool explain_takes(const struct flag *wanted)
{
    for (size_t i = 0; wanted->value && i < COUNT_OF(explain_command.flags); i++)
        for (const struct flag *flag = explain_command.flags[i]; flag && flag->name; flag++)
            if (flag->value && strcmp(flag->name, wanted->name) == 0)
                return true;
    return false;
}

static void announce(const struct invocation *invocation, const struct report_page *report, const char *path)
{
    struct file_status status = file_status(path);
    struct error error;
    bool is_file = strcmp(path, "-") != 0 && status.kind == FILE_REGULAR;
    bool wanted = is_file && !flag_given(invocation, "no-browser") && !android_is_present();
    bool opened = wanted && browser_open(path, &error);
    if (invocation->json)
        print_json(json_pack("{s:o,s:b,s:I,s:o}", "output", json_text(path), "opened", opened, "findings",
                             (json_int_t)report->explanation->findings.count, "quality",
                             verdict_json(report->verdict, report->explanation->profile)));
    else if (is_file)
        print_line(stdout, "Wrote %s (%s)", path, format_size(status.size).text);
    if (wanted && !opened)
        print_note("%s; open it yourself, or set BROWSER", error.message);
}

static bool write_page(const struct invocation *invocation, const struct report_page *report,
                       struct error *error)
{
    const struct profile *profile = report->explanation->profile;
    char *path = choose_path(invocation, profile);
    struct output_file *file =
        output_file_check_distinct(path, profile->name, error) ? output_file_open(path, error) : NULL;
    if (file)
        page_write_report(report, output_file_stream(file));
    bool written = file && output_file_commit(file, error);
    if (written)
        announce(invocation, report, path);
    free(path);
    return written;
}

// Fails as `report` does. time_view_choose is asked only when it has no view to make.
static bool has_time(struct profile *profile, const char *time, struct error *error)
{
    uint32_t event = 0;
    bool has_waits = false;
    VEC_EACH (recorded, &profile->events)
        has_waits |= recorded->off_cpu;
    return (has_waits && (strcmp(time, "blocked") == 0 || time_view_cpu_event(profile, &event))) ||
           time_view_choose(profile, time, &event, error);
}

// The page has every kind of time, so --time only says which to show first, and must not make a view.
static struct profile *load(const struct invocation *invocation, struct report_page *report,
                            struct error *error)
{
    const char *time = report->first_time = flag_value(invocation, "time");
    if (time && strcmp(time, "cpu") != 0 && strcmp(time, "blocked") != 0 && strcmp(time, "wall") != 0) {
        error_set(error, ERROR_USAGE, "--time takes cpu, blocked or wall, not '%s'", time);
        return NULL;
    }
    struct invocation rest = {.command = invocation->command, .operands = invocation->operands};
    VEC_EACH (given, &invocation->flags)
        if (strcmp(given->flag->name, "time") != 0)
            VEC_PUSH(&rest.flags, *given);
    struct profile *profile = report_input_load(&rest, &report->first_event, error);
    VEC_FREE(&rest.flags);
    if (profile && time && !has_time(profile, time, error)) {
        profile_free(profile);
        return NULL;
    }
    return profile;
}

static bool run_visualize(struct invocation *invocation, struct error *error)
{
    const char *output = flag_output(invocation);
    if (output && strcmp(output, "-") == 0 && invocation->json)
        return FAIL(error, ERROR_USAGE, "the page cannot go to standard output along with --json");
    struct report_page report = {0};
    if (!flag_number(invocation, "frames", 1, UINT32_MAX, &report.frame_count, error))
        return false;
    struct profile *profile = load(invocation, &report, error);
    if (!profile)
        return false;

    char *command = command_line_for_explain(invocation, explain_takes);
    struct explanation *explanation = explain(profile, &(struct explain_options){.command = command});
    tally_list tallies = tally_events(profile, ALL_EVENTS, (struct tally_request){0});
    struct verdict verdict = verdict_reach(profile, &tallies);
    report.explanation = explanation;
    report.verdict = &verdict;
    bool written = write_page(invocation, &report, error);
    verdict_free(&verdict);
    tally_list_free(&tallies);
    explanation_free(explanation);
    free(command);
    profile_free(profile);
    return written;
}

const struct command visualize_command = {
    .name = "visualize",
    .operands = "[FILE]",
    .summary = "Write a recording as one HTML page, and open it",
    .details = "The page has the verdict, the findings, a timeline, a flame graph and a function table, and\n"
               "needs no network. FILE is as for report.",
    .example = "perfctl visualize scroll.perfd -o scroll.html",
    .flags = {visualize_flags, frame_flags, selection_flags, input_flags},
    .max_operands = 1,
    .paths = PATHS_ALL,
    .run = run_visualize,
};

// perfctl report: where the time went, and whether to believe it.
#include <strings.h>

#include "client/inputs/choosing.h"
#include "client/inputs/input.h"
#include "client/inputs/many_inputs.h"
#include "client/inputs/report_input.h"
#include "client/inputs/report_many.h"
#include "client/report/report_json.h"
#include "client/report/tables.h"
#include "client/text/layout.h"
#include "client/text/print.h"
#include "client/text/spec_text.h"

enum {
    DEFAULT_LIMIT = 20,
    DEFAULT_SECTION_LIMIT = 10,
};

static const struct flag report_flags[] = {
    {"by", 0, "KEY,...", "a table by function (the default), library or thread"},
    {"sort", 0, "KEY,...", "the same as --by; also takes perf's symbol, dso, comm and tid"},
    {"callers", 0, "FUNCTION", "what calls this function"},
    {"callees", 0, "FUNCTION", "what this function calls"},
    {"children", 0, NULL, "rank by total, rather than by self"},
    {"section", 0, "NAME,...", "only these sections, such as stacks, looper, binder or cpufreq"},
    {"limit", 0, "N", "rows in each table of the text (default 20 for stacks, else 10; 0 for all)"},
    {0},
};

static const struct {
    const char *key;
    table_printer *print;
} groupings[] = {
    {"function", tables_print_functions}, {"symbol", tables_print_functions},
    {"sym", tables_print_functions},      {"library", tables_print_libraries},
    {"dso", tables_print_libraries},      {"thread", tables_print_threads},
    {"comm", tables_print_threads},       {"tid", tables_print_threads},
};

static bool add_grouping(struct report_options *options, const char *key, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(groupings); i++) {
        if (strcasecmp(groupings[i].key, key) != 0)
            continue;
        VEC_EACH (table, &options->tables)
            if (*table == groupings[i].print)
                return true;
        VEC_PUSH(&options->tables, groupings[i].print);
        return true;
    }
    return FAIL(error, ERROR_USAGE, "a report can be by function, library or thread, not by '%s'", key);
}

static bool parse_options(const struct invocation *invocation, struct report_options *options,
                          struct error *error)
{
    string_list keys = {0};
    flag_list(invocation, "by", &keys);
    flag_list(invocation, "sort", &keys);
    bool valid = true;
    VEC_EACH (key, &keys)
        valid = valid && add_grouping(options, *key, error);
    string_list_free(&keys);
    flag_list(invocation, "section", &keys);
    VEC_EACH (key, &keys)
        valid = valid && sections_choose(*key, &options->sections, error);
    string_list_free(&keys);

    options->request =
        (struct tally_request){flag_value(invocation, "callers"), flag_value(invocation, "callees"),
                               flag_given(invocation, "children")};
    if (options->request.callers_of)
        VEC_PUSH(&options->tables, tables_print_callers);
    if (options->request.callees_of)
        VEC_PUSH(&options->tables, tables_print_callees);
    options->asks_of_stacks = options->tables.count || report_input_names_event(invocation);
    if (!options->sections)
        options->sections = options->asks_of_stacks && !invocation->json ? STACKS_SECTION : ALL_SECTIONS;
    if (!options->tables.count)
        VEC_PUSH(&options->tables, tables_print_functions);
    options->limit = DEFAULT_LIMIT;
    valid = valid && flag_number(invocation, "limit", 0, UINT32_MAX, &options->limit, error);
    options->section_limit = flag_given(invocation, "limit") ? options->limit : DEFAULT_SECTION_LIMIT;
    return valid;
}

static bool refuse_function(const struct profile *profile, const char *name, struct error *error)
{
    return FAIL(error, ERROR_NOT_FOUND, "%s has no samples %s%sunder a function named '%s'", profile->name,
                profile->selection, *profile->selection ? " and " : "", name);
}

static bool check_functions_found(const struct profile *profile, const tally_list *tallies,
                                  struct tally_request request, struct error *error)
{
    size_t with_callers = 0, with_callees = 0;
    for (size_t i = 0; i < tallies->count; i++) {
        const struct tally *tally = &tallies->items[i];
        with_callers += tally->callers.matches.count;
        with_callees += tally->callees.matches.count;
    }
    return (!request.callers_of || with_callers || refuse_function(profile, request.callers_of, error)) &&
           (!request.callees_of || with_callees || refuse_function(profile, request.callees_of, error));
}

static void print_heading(const struct profile *profile)
{
    const struct profile_origin *origin = &profile->origin;
    layout_take_paragraph(
        stdout, "Recording  ",
        xasprintf("%s, %s%s%s", profile->name, format_duration(profile->end_ns - profile->start_ns).text,
                  origin->started_unix_ns ? " from " : "",
                  origin->started_unix_ns ? format_time(origin->started_unix_ns).text : ""));
    if (*origin->target)
        layout_take_paragraph(stdout, "Target     ", xstrdup(origin->target));
    const struct run_control *control = &origin->control;
    if (*control->start || *control->compile || control->warm_up || *control->compilation)
        layout_take_paragraph(
            stdout, "Launch     ",
            spec_describe_launch(control->start, control->compile, control->warm_up, control->compilation));
    if (*control->drive)
        layout_take_paragraph(stdout, "Drive      ", xstrdup(control->drive));
    if (*origin->host)
        layout_take_paragraph(stdout, "Device     ", profile_describe_device(origin));
    if (*origin->session)
        layout_take_paragraph(stdout, "Session    ",
                              xasprintf("%s%s%s%s%s", origin->session, *origin->state ? ", " : "",
                                        origin->state, *origin->message ? ": " : "", origin->message));
    for (size_t i = 0; i < origin->labels.count; i++) {
        const struct profile_label *label = &origin->labels.items[i];
        layout_take_paragraph(stdout, "Label      ", xasprintf("%s=%s", label->key, label->value));
    }
    if (*profile->selection)
        layout_take_paragraph(
            stdout, "Filter     ",
            xasprintf("only %s %s", profile_has_stacks(profile) ? "samples" : "events", profile->selection));
}

static void print_text(const struct profile *profile, const tally_list *tallies,
                       const struct report_options *options, const struct verdict *verdict)
{
    print_heading(profile);
    // The offcpu section shows waits better than a table of functions does.
    VEC_EACH (tally, tallies)
        if (options->sections & STACKS_SECTION && profile_has_stacks(profile) &&
            (options->asks_of_stacks || !profile->events.items[tally->event].off_cpu) &&
            (tally == tallies->items || !profile->events.items[tally->event].is_view))
            report_print_event(profile, tally, options);
    sections_print(profile, options->sections, stdout, options->section_limit);
    putchar('\n');
    verdict_print(verdict, stdout);
}

static bool print_report(const struct invocation *invocation, const struct report_options *options,
                         struct error *error)
{
    uint32_t event;
    struct profile *profile = report_input_load(invocation, &event, error);
    if (!profile)
        return false;
    event_set events = report_input_names_event(invocation) ? EVENT_BIT(event) : ALL_EVENTS;
    tally_list tallies = tally_events(profile, events, options->request);

    bool found = check_functions_found(profile, &tallies, options->request, error);
    if (found) {
        struct verdict verdict = verdict_reach(profile, &tallies);
        const struct tally *chosen = &tallies.items[events == ALL_EVENTS ? event : 0];
        if (invocation->json)
            print_json(report_json(profile, chosen, options->request, options->sections, &verdict));
        else
            print_text(profile, &tallies, options, &verdict);
        verdict_free(&verdict);
    }
    tally_list_free(&tallies);
    profile_free(profile);
    return found;
}

static bool run_report(struct invocation *invocation, struct error *error)
{
    struct report_options options = {0};
    bool printed =
        parse_options(invocation, &options, error) &&
        (many_inputs_are_asked(invocation) ? report_many : print_report)(invocation, &options, error);
    VEC_FREE(&options.tables);
    return printed;
}

const struct command report_command = {
    .name = "report",
    .operands = "[FILE... | DIR...]",
    .summary = "Show where a recording's time went, and whether to trust it",
    .details =
        "FILE is a recording, a session's id, or - for standard input; by default, " DEFAULT_RECORDING ".\n"
        "It may also be a Perfetto trace, a perf.data, one of Android Studio's files, or a trace from\n"
        "ftrace, atrace or systrace, each also compressed or in an archive.\n"
        "Several recordings are added up, as are those of a folder from 'collect' or 'record --repeat'.\n"
        "Self is the time in a function itself, and total includes what it calls.\n"
        "A C++ function may be named without its parameters.",
    .example = "perfctl report app.perfd --thread RenderThread --from 2s --callers memcpy",
    .flags = {report_flags, selection_flags, frame_flags, input_flags, choosing_flags},
    .max_operands = SIZE_MAX,
    .paths = PATHS_ALL,
    .run = run_report,
    .prints_notes = true,
};

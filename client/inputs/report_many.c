#include "client/inputs/report_many.h"

#include "client/analysis/tally_sum.h"
#include "client/analysis/unnamed.h"
#include "client/analysis/verdict.h"
#include "client/inputs/macrobenchmark.h"
#include "client/inputs/many_inputs.h"
#include "client/report/across_runs.h"
#include "client/report/report_json.h"
#include "client/text/layout.h"

struct many_report {
    const struct invocation *invocation;
    const struct report_options *options;
    struct tally_sum *sum;
    struct across_runs across;
    struct verdict verdict;
    struct key_table models, caveats;
    size_t count;
    bool has_other_tools; // whose files --model cannot choose among
    json_t *recordings;   // for --json
    struct table table;   // for text
};

void report_print_event(const struct profile *profile, const struct tally *tally,
                        const struct report_options *options)
{
    putchar('\n');
    tables_print_event(stdout, profile, tally);
    for (size_t i = 0; tally->all.samples && i < options->tables.count; i++) {
        putchar('\n');
        layout_left_out(stdout, options->tables.items[i](stdout, profile, tally, options->limit));
    }
    unnamed_print(stdout, profile, tally, options->limit);
}

static void begin_table(struct table *table)
{
    table_add_column(table, "Started", ALIGN_LEFT_WHOLE);
    table_add_column(table, "Length", ALIGN_RIGHT);
    table_add_column(table, "Samples", ALIGN_RIGHT);
    table_add_column(table, "Trusted", ALIGN_LEFT_WHOLE);
    table_add_column(table, "Device", ALIGN_LEFT);
    table_add_column(table, "Recording", ALIGN_LEFT_WHOLE);
}

static void describe(struct many_report *report, const struct profile *profile, const struct tally *tally,
                     const struct verdict *verdict)
{
    const struct report_options *options = report->options;
    const struct profile_origin *origin = &profile->origin;
    section_set sections = options->sections & ~STACKS_SECTION;
    if (report->invocation->json) {
        json_array_append_new(report->recordings,
                              report_json(profile, tally, options->request, sections, verdict));
        return;
    }
    if (sections && flag_given(report->invocation, "section")) {
        layout_paragraph(stdout, "Recording  ", profile->name);
        sections_print(profile, sections, stdout, options->section_limit);
        putchar('\n');
    }
    if (options->section_limit && report->count > options->section_limit)
        return;
    struct table *table = &report->table;
    table_add_cell(table, origin->started_unix_ns ? format_time(origin->started_unix_ns).text : "-");
    table_add_cell(table, format_duration(profile->end_ns - profile->start_ns).text);
    table_add_cell(table, format_count(tally->all.samples).text);
    table_add_cell(table, verdict->problems.count ? "NO" : "yes");
    table_add_cell(table, *origin->model ? origin->model : origin->host);
    table_add_cell(table, profile->name);
}

static bool add_recording(void *context, const struct profile *profile, uint32_t event, struct error *error)
{
    struct many_report *report = context;
    tally_list tallies = tally_events(profile, EVENT_BIT(event), report->options->request);
    struct verdict verdict = verdict_reach(profile, &tallies);
    report->count++;
    VEC_EACH (problem, &verdict.problems)
        VEC_PUSH(&report->verdict.problems, xasprintf("%s: %s", profile->name, *problem));
    VEC_EACH (note, &profile->notes) {
        size_t known = report->caveats.keys.count;
        if (note->is_caveat && key_table_intern_text(&report->caveats, note->text) == known)
            VEC_PUSH(&report->verdict.notes, xstrdup(note->text));
    }
    key_table_intern_text(&report->models, profile->origin.model);
    report->has_other_tools |= profile->origin.tool != TOOL_PERFD;
    bool added =
        !*profile->events.items[event].name || tally_sum_add(report->sum, profile, tallies.items, error);
    if (added)
        describe(report, profile, tallies.items, &verdict);
    char *benchmark = macrobenchmark_name(profile->name);
    across_runs_add(&report->across, *benchmark ? benchmark : profile->origin.app, profile);
    free(benchmark);
    verdict_free(&verdict);
    tally_list_free(&tallies);
    return added;
}

static void add_notes(struct many_report *report, const struct many_inputs *inputs, const struct tally *tally)
{
    string_list *notes = &report->verdict.notes;
    VEC_EACH (problem, &inputs->problems)
        VEC_PUSH(&report->verdict.problems, xstrdup(*problem));
    VEC_EACH (note, &inputs->notes)
        VEC_PUSH(notes, xstrdup(*note));
    if (report->models.keys.count > 1)
        VEC_PUSH(notes, xasprintf("the recordings are of %zu models of device%s", report->models.keys.count,
                                  report->has_other_tools ? "" : "; --model chooses one"));
    across_runs_add_notes(&report->across, notes);
    if (tally && tally->all.samples && tally->margin > 0)
        VEC_PUSH(notes,
                 xasprintf("sampling error: at most %.2f points on any percentage, with 95%% confidence",
                           100 * tally->margin));
}

static bool check_found(const char *name, const struct neighbours *neighbours, struct error *error)
{
    return !name || (neighbours && neighbours->matches.count) ||
           FAIL(error, ERROR_NOT_FOUND, "no recording has samples under a function named '%s'", name);
}

static void print_text(struct many_report *report, const struct profile *names, const struct tally *tally)
{
    size_t limit = report->options->section_limit;
    printf("%s recording%s\n\n", format_count(report->count).text, plural(report->count));
    table_print(&report->table, stdout);
    layout_left_out(stdout, report->count - layout_rows_shown(report->count, limit));
    if (!flag_given(report->invocation, "section"))
        across_runs_print(&report->across, stdout, limit);
    if (tally)
        report_print_event(names, tally, report->options);
    putchar('\n');
    string_list *problems = &report->verdict.problems;
    size_t shown = layout_rows_shown(problems->count, limit), more = problems->count - shown;
    while (problems->count > shown)
        free(problems->items[--problems->count]);
    if (more)
        VEC_PUSH(problems, xasprintf("and %s more; --limit 0 shows all", format_count(more).text));
    verdict_print(&report->verdict, stdout);
}

static bool conclude(struct many_report *report, const struct many_inputs *inputs, struct error *error)
{
    const struct report_options *options = report->options;
    const struct profile *names;
    const struct tally *tally = tally_sum_finish(report->sum, options->request.by_total, &names);
    if (!check_found(options->request.callers_of, tally ? &tally->callers : NULL, error) ||
        !check_found(options->request.callees_of, tally ? &tally->callees : NULL, error))
        return false;
    add_notes(report, inputs, tally);
    tally = options->sections & STACKS_SECTION ? tally : NULL;
    if (report->invocation->json)
        print_json(json_pack("{s:O,s:o,s:o*,s:o}", "recordings", report->recordings, "across_runs",
                             across_runs_json(&report->across), "stacks",
                             tally ? report_json_stacks(names, tally, options->request) : NULL, "quality",
                             verdict_json(&report->verdict, names)));
    else
        print_text(report, names, tally);
    return true;
}

bool report_many(const struct invocation *invocation, const struct report_options *options,
                 struct error *error)
{
    struct many_report report = {.invocation = invocation,
                                 .options = options,
                                 .sum = tally_sum_new(),
                                 .verdict.events = ALL_EVENTS,
                                 .recordings = json_array()};
    begin_table(&report.table);
    struct many_inputs inputs = {0};
    bool done = many_inputs_load(invocation, true, add_recording, &report, &inputs, error) &&
                conclude(&report, &inputs, error);

    across_runs_free(&report.across);
    table_free(&report.table);
    json_decref(report.recordings);
    key_table_free(&report.models);
    key_table_free(&report.caveats);
    verdict_free(&report.verdict);
    tally_sum_free(report.sum);
    many_inputs_free(&inputs);
    return done;
}

#include "client/report/tables.h"

#include "client/text/layout.h"

enum {
    // On a narrower terminal, names need the room more than the counts of samples do.
    WIDE_TERMINAL = 100,
    MATCHES_SHOWN = 5,
};

// A table of one tally's figures.
struct sheet {
    struct table table;
    const struct profile *profile;
    const struct tally *tally;
    bool with_samples;
};

// A thread has a row for each name that it has had.
static size_t count_threads(const struct profile *profile, const struct tally *tally)
{
    struct map seen = {0};
    VEC_EACH (row, &tally->threads)
        map_put(&seen, profile->timeline.task_of_thread.items[row->id], true);
    size_t count = seen.count;
    map_free(&seen);
    return count;
}

void tables_print_event(FILE *out, const struct profile *profile, const struct tally *tally)
{
    const struct profile_event *event = &profile->events.items[tally->event];
    char rate[64] = "";
    if (event->frequency)
        snprintf(rate, sizeof rate, " at %s Hz", format_count(event->frequency).text);
    else if (event->period > 1)
        snprintf(rate, sizeof rate, ", one every %s", format_weight(event, event->period).text);

    size_t threads = count_threads(profile, tally);
    char *line =
        !tally->all.samples
            ? xasprintf("%s%sno samples", event->name, *event->name ? ": " : "")
            : xasprintf("%s: %s sample%s%s, %s%s%s in %s thread%s", event->name,
                        format_count(tally->all.samples).text, plural(tally->all.samples), rate,
                        format_weight(event, tally->all.weight).text, event_counts_time(event) ? "" : " ",
                        event_counts_time(event) ? "" : event->unit, format_count(threads).text,
                        plural(threads));
    layout_paragraph(out, "", line);
    free(line);
}

static struct sheet sheet_new(FILE *out, const struct profile *profile, const struct tally *tally)
{
    size_t width = layout_width(out);
    return (struct sheet){
        .profile = profile, .tally = tally, .with_samples = !width || width >= WIDE_TERMINAL};
}

static void add_cost_columns(struct sheet *sheet, const char *heading)
{
    bool time = event_counts_time(&sheet->profile->events.items[sheet->tally->event]);
    table_add_column(&sheet->table, heading, ALIGN_RIGHT);
    table_add_column(&sheet->table, time ? "Time" : "Count", ALIGN_RIGHT);
}

static void add_cost(struct sheet *sheet, struct cost cost)
{
    const struct profile_event *event = &sheet->profile->events.items[sheet->tally->event];
    table_add_cell(&sheet->table, format_share(cost.weight, sheet->tally->all.weight).text);
    table_add_cell(&sheet->table, format_weight(event, cost.weight).text);
}

static void add_samples_column(struct sheet *sheet)
{
    if (sheet->with_samples)
        table_add_column(&sheet->table, "Samples", ALIGN_RIGHT);
}

static void add_samples(struct sheet *sheet, struct cost cost)
{
    if (sheet->with_samples)
        table_add_cell(&sheet->table, format_count(cost.samples).text);
}

static void add_self_and_total_columns(struct sheet *sheet)
{
    add_cost_columns(sheet, "Self");
    add_samples_column(sheet);
    add_cost_columns(sheet, "Total");
}

static void add_self_and_total(struct sheet *sheet, const struct row *row)
{
    add_cost(sheet, row->self);
    add_samples(sheet, row->self);
    add_cost(sheet, row->total);
}

// Takes over `forms`, which stands in for the library unless it is NULL.
static void add_function(struct sheet *sheet, uint32_t id, char *forms)
{
    const struct profile_function *function = &sheet->profile->functions.items[id];
    table_take_cell(&sheet->table,
                    forms ? forms : xstrdup(sheet->profile->libraries.items[function->library].base_name));
    table_add_cell(&sheet->table, function->name);
}

// "99.0% jit, 1.0% interpreted": of a Java method's own time, or of its total if it has none. NULL unless it
// ran in several forms.
static char *describe_forms(const struct tally *tally, const struct row *method)
{
    char *text = NULL;
    size_t count = 0;
    for (size_t form = 0; method->id < tally->forms.count && form < JAVA_HOME_COUNT; form++) {
        const struct row *row = &tally->forms.items[method->id].rows[form];
        if (!row->total.samples)
            continue;
        struct formatted share = method->self.weight ? format_share(row->self.weight, method->self.weight)
                                                     : format_share(row->total.weight, method->total.weight);
        char *longer =
            xasprintf("%s%s%s %s", text ? text : "", text ? ", " : "", share.text, java_form_name(form));
        free(text);
        text = longer;
        count++;
    }
    if (count > 1)
        return text;
    free(text);
    return NULL;
}

static size_t print_function_rows(FILE *out, struct sheet sheet, const row_list *rows, size_t limit)
{
    add_self_and_total_columns(&sheet);
    table_add_column(&sheet.table, "Library", ALIGN_LEFT);
    table_add_column(&sheet.table, "Function", ALIGN_LEFT);
    size_t shown = layout_rows_shown(rows->count, limit);
    for (size_t i = 0; i < shown; i++) {
        add_self_and_total(&sheet, &rows->items[i]);
        add_function(&sheet, rows->items[i].id, describe_forms(sheet.tally, &rows->items[i]));
    }
    table_print(&sheet.table, out);
    return rows->count - shown;
}

size_t tables_print_functions(FILE *out, const struct profile *profile, const struct tally *tally,
                              size_t limit)
{
    return print_function_rows(out, sheet_new(out, profile, tally), &tally->functions, limit);
}

size_t tables_print_libraries(FILE *out, const struct profile *profile, const struct tally *tally,
                              size_t limit)
{
    struct sheet sheet = sheet_new(out, profile, tally);
    add_self_and_total_columns(&sheet);
    table_add_column(&sheet.table, "Library", ALIGN_LEFT);
    size_t shown = layout_rows_shown(tally->libraries.count, limit);
    for (size_t i = 0; i < shown; i++) {
        const struct row *row = &tally->libraries.items[i];
        add_self_and_total(&sheet, row);
        table_add_cell(&sheet.table, profile->libraries.items[row->id].base_name);
    }
    table_print(&sheet.table, out);
    return tally->libraries.count - shown;
}

size_t tables_print_threads(FILE *out, const struct profile *profile, const struct tally *tally, size_t limit)
{
    struct sheet sheet = sheet_new(out, profile, tally);
    add_cost_columns(&sheet, "Share");
    add_samples_column(&sheet);
    table_add_column(&sheet.table, "PID", ALIGN_RIGHT);
    table_add_column(&sheet.table, "TID", ALIGN_RIGHT);
    table_add_column(&sheet.table, "Process", ALIGN_LEFT);
    table_add_column(&sheet.table, "Thread", ALIGN_LEFT);
    size_t shown = layout_rows_shown(tally->threads.count, limit);
    for (size_t i = 0; i < shown; i++) {
        const struct row *row = &tally->threads.items[i];
        const struct profile_thread *thread = &profile->threads.items[row->id];
        add_cost(&sheet, row->self);
        add_samples(&sheet, row->self);
        table_take_cell(&sheet.table, thread->pid == NOBODY ? xstrdup("-") : xasprintf("%u", thread->pid));
        table_take_cell(&sheet.table, thread->tid == NOBODY ? xstrdup("-") : xasprintf("%u", thread->tid));
        table_add_cell(&sheet.table, thread->process_name);
        table_add_cell(&sheet.table, thread->name);
    }
    if (tally->unsampled) {
        add_cost(&sheet, (struct cost){0, tally->unsampled});
        add_samples(&sheet, (struct cost){0});
        const char *const cells[] = {"-", "-", "", UNSAMPLED_NAME};
        for (size_t i = 0; i < COUNT_OF(cells); i++)
            table_add_cell(&sheet.table, cells[i]);
    }
    table_print(&sheet.table, out);
    return tally->threads.count - shown;
}

// A row that is not a call, so that the rows account for all of the function's total.
struct remainder {
    const char *label;
    struct cost cost;
};

static void add_call(struct sheet *sheet, struct cost cost, const struct neighbours *neighbours)
{
    table_add_cell(&sheet->table, format_share(cost.weight, neighbours->total.weight).text);
    add_cost(sheet, cost);
    add_samples(sheet, cost);
}

static size_t print_neighbours(FILE *out, struct sheet sheet, const struct neighbours *neighbours,
                               const char *heading, struct remainder remainder, size_t limit)
{
    if (!neighbours->matches.count) {
        fputs("The function has no samples of this event.\n", out);
        return 0;
    }
    size_t more_matches = print_function_rows(out, sheet, &neighbours->matches, MATCHES_SHOWN);
    if (more_matches)
        fprintf(out, "(and %zu more of this name)\n", more_matches);
    fputc('\n', out);

    table_add_column(&sheet.table, neighbours->matches.count > 1 ? "Of them" : "Of it", ALIGN_RIGHT);
    add_cost_columns(&sheet, "Of all");
    add_samples_column(&sheet);
    table_add_column(&sheet.table, "Library", ALIGN_LEFT);
    table_add_column(&sheet.table, heading, ALIGN_LEFT);
    size_t shown = layout_rows_shown(neighbours->rows.count, limit);
    for (size_t i = 0; i < shown; i++) {
        add_call(&sheet, neighbours->rows.items[i].total, neighbours);
        add_function(&sheet, neighbours->rows.items[i].id, NULL);
    }
    if (remainder.cost.samples) {
        add_call(&sheet, remainder.cost, neighbours);
        table_add_cell(&sheet.table, "");
        table_add_cell(&sheet.table, remainder.label);
    }
    table_print(&sheet.table, out);
    return neighbours->rows.count - shown;
}

size_t tables_print_callers(FILE *out, const struct profile *profile, const struct tally *tally, size_t limit)
{
    return print_neighbours(out, sheet_new(out, profile, tally), &tally->callers, "Called by",
                            (struct remainder){"[no caller recorded]", tally->callers.outermost}, limit);
}

size_t tables_print_callees(FILE *out, const struct profile *profile, const struct tally *tally, size_t limit)
{
    return print_neighbours(out, sheet_new(out, profile, tally), &tally->callees, "Calls",
                            (struct remainder){"[self]", tally->callees.self}, limit);
}

#include "client/report/tables.h"

#include "client/analysis/unnamed.h"
#include "common/base/text.h"

enum {
    // On a narrower terminal, names need the room more than the counts of samples do.
    WIDE_TERMINAL = 100,
    MATCHES_SHOWN = 5,
};

// The context of the columns. A row whose id is NOBODY is a footer, so that the rows add up to the whole.
struct tallied {
    const struct profile *profile;
    const struct tally *tally;
    const struct neighbours *neighbours; // in a table of callers or callees
    const char *footer_label;
};

// A thread has a row for each name that it has had.
static size_t count_threads(const struct profile *profile, const struct tally *tally)
{
    struct map seen = {0};
    VEC_EACH (row, &tally->threads)
        map_put(&seen, profile->thread_names.items[row->id].thread, true);
    size_t count = seen.count;
    map_free(&seen);
    return count;
}

void tables_print_event(FILE *out, const struct profile *profile, const struct tally *tally)
{
    const struct profile_event *event = &profile->events.items[tally->event];
    char rate[64] = "";
    if (event->is_timed && event->period)
        snprintf(rate, sizeof rate, "sampled about every %s, ", format_duration(event->period).text);
    else if (event->frequency)
        snprintf(rate, sizeof rate, " at %s Hz", format_count(event->frequency).text);
    else if (event->period > 1)
        snprintf(rate, sizeof rate, ", one every %s", format_weight(event, event->period).text);

    size_t threads = count_threads(profile, tally);
    char *samples = profile->origin.tool == TOOL_ART
                        ? xstrdup(rate)
                        : xasprintf("%s sample%s%s, ", format_count(tally->all.samples).text,
                                    plural(tally->all.samples), rate);
    bool is_in_weight = event_counts_time(event) || event_counts_bytes(event); // the unit
    char *line = !tally->all.samples ? xasprintf("%s%sno samples", event->name, *event->name ? ": " : "")
                                     : xasprintf("%s: %s%s%s%s in %s thread%s", event->name, samples,
                                                 format_weight(event, tally->all.weight).text,
                                                 is_in_weight ? "" : " ", is_in_weight ? "" : event->unit,
                                                 format_count(threads).text, plural(threads));
    layout_paragraph(out, "", line);
    free(line);
    free(samples);
}

// ---- Columns ----

// Of a struct cost: its share of the event, under the title, and how much that is.
static void share_columns(struct cells *out, const void *row)
{
    const struct cost *cost = row;
    const struct tallied *of = out->context;
    const struct profile_event *event = &of->profile->events.items[of->tally->event];
    TEXT_COLUMN(out->title, UNIT_NUMBER, format_share(cost->weight, of->tally->all.weight).text);
    TEXT_COLUMN(event_counts_time(event)    ? "Time"
                : event_counts_bytes(event) ? "Size"
                                            : "Count",
                UNIT_NUMBER, format_weight(event, cost->weight).text);
}

static const char *samples_heading(const struct cells *out)
{
    const struct tallied *of = out->context;
    return out->in_full && of->profile->origin.tool != TOOL_ART ? "Samples" : NULL;
}

static void cost_columns(struct cells *out, const void *item)
{
    const struct row *row = item;
    COLUMNS_OF(share_columns, "Self", &row->self);
    COLUMN("self", samples_heading(out), UNIT_COUNT, row->self.samples);
    COLUMNS_OF(share_columns, "Total", &row->total);
    FIELD("total", UNIT_COUNT, row->total.samples);
    FIELD("self_weight", UNIT_COUNT, row->self.weight);
    FIELD("total_weight", UNIT_COUNT, row->total.weight);
}

static const struct profile_library *library_of(const struct tallied *of, const struct row *function)
{
    return &of->profile->libraries.items[of->profile->functions.items[function->id].library];
}

// "99.0% jit, 1.0% interpreted": of a Java method's own time, or of its total if it has none. Its library
// unless it ran in several forms.
static char *describe_forms(const struct tallied *of, const struct row *method)
{
    const struct tally *tally = of->tally;
    char *text = NULL;
    size_t count = 0;
    for (size_t form = 0; method->id < tally->forms.count && form < JAVA_HOME_COUNT; form++) {
        const struct row *row = &tally->forms.items[method->id].rows[form];
        if (!row->total.samples)
            continue;
        struct formatted share = method->self.weight ? format_share(row->self.weight, method->self.weight)
                                                     : format_share(row->total.weight, method->total.weight);
        text_append(&text, "%s%s %s", text ? ", " : "", share.text, java_form_name(form));
        count++;
    }
    if (count > 1)
        return text;
    free(text);
    return xstrdup(library_of(of, method)->base_name);
}

static void function_columns(struct cells *out, const void *item)
{
    const struct row *row = item;
    const struct tallied *of = out->context;
    COLUMN("name", "Function", UNIT_SUBJECT, of->profile->functions.items[row->id].name);
    COLUMN("library", "Library", UNIT_WORDS,
           SHOWN_AS(library_of(of, row)->path, TAKEN(describe_forms(of, row))));
    cost_columns(out, row);
}

// NULL but for a Java method.
static json_t *forms_json(const struct tallied *of, const struct row *method)
{
    json_t *forms = NULL;
    for (size_t form = 0; method->id < of->tally->forms.count && form < JAVA_HOME_COUNT; form++) {
        const struct row *row = &of->tally->forms.items[method->id].rows[form];
        if (!row->total.samples)
            continue;
        forms = forms ? forms : json_array();
        json_t *object = append_object(forms);
        set_text(object, "form", java_form_name(form));
        set_text(object, "library", of->profile->libraries.items[row->id].path);
        json_object_update_new(object, row_json(cost_columns, row, of));
    }
    return forms;
}

static void ranked_function_columns(struct cells *out, const void *row)
{
    function_columns(out, row);
    FIELD("forms", UNIT_JSON, forms_json(out->context, row));
}

// JSON has these rows as functions.
static void neighbour_columns(struct cells *out, const void *item)
{
    const struct row *row = item;
    const struct tallied *of = out->context;
    TEXT_COLUMN(of->neighbours->matches.count > 1 ? "Of them" : "Of it", UNIT_NUMBER,
                format_share(row->total.weight, of->neighbours->total.weight).text);
    COLUMNS_OF(share_columns, "Of all", &row->total);
    TEXT_COLUMN(samples_heading(out), UNIT_COUNT, row->total.samples);
    TEXT_COLUMN("Library", UNIT_WORDS, KNOWN_IF(row->id != NOBODY, library_of(of, row)->base_name));
    TEXT_COLUMN(out->title, UNIT_SUBJECT,
                row->id == NOBODY ? of->footer_label : of->profile->functions.items[row->id].name);
}

static void library_name_columns(struct cells *out, const void *row)
{
    const struct profile_library *library = row;
    COLUMN("library", "Library", UNIT_SUBJECT, SHOWN_AS(library->path, library->base_name));
    FIELD("problem", UNIT_WORDS, NONEMPTY(library->problem));
}

static void library_columns(struct cells *out, const void *item)
{
    const struct row *row = item;
    const struct tallied *of = out->context;
    COLUMNS_OF(library_name_columns, NULL, &of->profile->libraries.items[row->id]);
    cost_columns(out, row);
}

static void unnamed_library_columns(struct cells *out, const void *item)
{
    const struct row *row = item;
    const struct profile *profile = ((const struct tallied *)out->context)->profile;
    const struct profile_library *libraries = profile->libraries.items;
    FIELDS_OF(library_name_columns, &libraries[row->id]);
    FIELD("build_id", UNIT_WORDS, NONEMPTY(libraries[row->id].build_id));
    FIELD("cause", UNIT_WORDS, unnamed_cause_of(profile, row->id).code);
    FIELD("why", UNIT_WORDS, unnamed_cause_of(profile, row->id).why);
    FIELD("remedy", UNIT_WORDS, unnamed_cause_of(profile, row->id).remedy);
    cost_columns(out, row);
}

static void thread_name_columns(struct cells *out, const void *row)
{
    const struct task *thread = row;
    COLUMN("name", "Thread", UNIT_SUBJECT, NONEMPTY(thread->name));
    COLUMN("process", "Process", UNIT_WORDS, NONEMPTY(thread->process_name));
    COLUMN("pid", "PID", UNIT_NUMBER, KNOWN_IF(thread->pid != NOBODY, thread->pid));
    COLUMN("tid", "TID", UNIT_NUMBER, KNOWN_IF(thread->tid != NOBODY, thread->tid));
}

static void thread_columns(struct cells *out, const void *item)
{
    static const struct task unsampled = {
        .pid = NOBODY, .tid = NOBODY, .name = UNSAMPLED_NAME, .process_name = ""};
    const struct row *row = item;
    const struct tallied *of = out->context;
    COLUMNS_OF(share_columns, "Share", &row->self);
    TEXT_COLUMN(samples_heading(out), UNIT_COUNT, row->self.samples);
    COLUMNS_OF(
        thread_name_columns, NULL,
        (struct task[]){row->id == NOBODY ? unsampled : profile_thread_as_named(of->profile, row->id)});
    FIELD("samples", UNIT_COUNT, row->self.samples);
    FIELD("weight", UNIT_COUNT, row->self.weight);
}

// ---- Text ----

static size_t print_rows(FILE *out, struct rows rows, size_t limit)
{
    size_t width = layout_width(out);
    rows.in_full = !width || width >= WIDE_TERMINAL;
    return rows_print(rows, out, limit);
}

size_t tables_print_functions(FILE *out, const struct profile *profile, const struct tally *tally,
                              size_t limit)
{
    struct tallied of = {.profile = profile, .tally = tally};
    return print_rows(out, ROWS(&tally->functions, ranked_function_columns, &of), limit);
}

size_t tables_print_libraries(FILE *out, const struct profile *profile, const struct tally *tally,
                              size_t limit)
{
    struct tallied of = {.profile = profile, .tally = tally};
    return print_rows(out, ROWS(&tally->libraries, library_columns, &of), limit);
}

size_t tables_print_threads(FILE *out, const struct profile *profile, const struct tally *tally, size_t limit)
{
    struct tallied of = {.profile = profile, .tally = tally};
    struct row unsampled = {NOBODY, .self.weight = tally->unsampled};
    return print_rows(
        out, ROWS(&tally->threads, thread_columns, &of, .footer = tally->unsampled ? &unsampled : NULL),
        limit);
}

// `rest` is the part of the function's total that is in no call.
static size_t print_neighbours(FILE *out, struct tallied of, const char *title, struct cost rest,
                               size_t limit)
{
    if (!of.neighbours->matches.count) {
        fputs("The function has no samples of this event.\n", out);
        return 0;
    }
    size_t more_matches =
        print_rows(out, ROWS(&of.neighbours->matches, function_columns, &of), MATCHES_SHOWN);
    if (more_matches)
        fprintf(out, "(and %zu more of this name)\n", more_matches);
    fputc('\n', out);
    struct row footer = {NOBODY, .total = rest};
    return print_rows(out,
                      ROWS(&of.neighbours->rows, neighbour_columns, &of, .title = title,
                           .footer = rest.samples ? &footer : NULL),
                      limit);
}

size_t tables_print_callers(FILE *out, const struct profile *profile, const struct tally *tally, size_t limit)
{
    struct tallied of = {profile, tally, &tally->callers, "[no caller recorded]"};
    return print_neighbours(out, of, "Called by", tally->callers.outermost, limit);
}

size_t tables_print_callees(FILE *out, const struct profile *profile, const struct tally *tally, size_t limit)
{
    struct tallied of = {profile, tally, &tally->callees, "[self]"};
    return print_neighbours(out, of, "Calls", tally->callees.self, limit);
}

// ---- JSON ----

static void neighbours_fields(struct cells *out, const void *row)
{
    const struct neighbours *neighbours = row;
    TABLE("of", NULL, ROWS(&neighbours->matches, function_columns));
    cost_columns(out, &(struct row){.self = neighbours->self, .total = neighbours->total});
    FIELD("outermost", UNIT_COUNT, neighbours->outermost.samples);
    TABLE("functions", NULL, ROWS(&neighbours->rows, function_columns));
}

static void tally_fields(struct cells *out, const void *row)
{
    const struct tally_request *request = row;
    const struct tally *tally = ((const struct tallied *)out->context)->tally;
    TABLE("functions", NULL, ROWS(&tally->functions, ranked_function_columns));
    TABLE("libraries", NULL, ROWS(&tally->libraries, library_columns));
    TABLE("unnamed_code", NULL, ROWS(&tally->unnamed_libraries, unnamed_library_columns));
    TABLE("threads", NULL, ROWS(&tally->threads, thread_columns));
    if (request->callers_of)
        FIELD("callers", UNIT_JSON, row_json(neighbours_fields, &tally->callers, out->context));
    if (request->callees_of)
        FIELD("callees", UNIT_JSON, row_json(neighbours_fields, &tally->callees, out->context));
}

void tables_add_json(json_t *stacks, const struct profile *profile, const struct tally *tally,
                     struct tally_request request)
{
    json_object_update_new(
        stacks, row_json(tally_fields, &request, &(struct tallied){.profile = profile, .tally = tally}));
}

#include "client/report/across_runs.h"

#include <math.h>

#include "client/analysis/diff/wording.h"
#include "common/base/text.h"

struct spread {
    const struct figure *figure;
    double median, least, most;
    size_t count; // of the runs that have it
};
typedef VEC(struct spread) spread_list;

struct listing {
    const struct subject_runs *subject;
    spread_list rows;
    enum figure_kind kind; // of the table that is being written
};

void across_runs_add(struct across_runs *across, const char *subject, const struct profile *profile)
{
    uint32_t id = key_table_intern_text(&across->subjects, subject);
    VEC_EXTEND_TO(&across->list, id);
    struct subject_runs *runs = &across->list.items[id];
    runs->name = key_table_text(&across->subjects, id);
    VEC_PUSH(&runs->recordings, xstrdup(profile->name));
    study_add_timeline(&runs->study, BEFORE, profile);
}

void across_runs_add_notes(const struct across_runs *across, string_list *notes)
{
    VEC_EACH (subject, &across->list)
        VEC_EACH (note, &subject->study.notes)
            VEC_PUSH(notes, xstrdup(*note));
}

static int compare_values(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

// The app's own sections first, and then the longest.
static int compare_rows(const void *left, const void *right)
{
    const struct figure *a = ((const struct spread *)left)->figure,
                        *b = ((const struct spread *)right)->figure;
    bool by_time = a->kind == FIGURE_MESSAGE || a->measure;
    return a->kind != b->kind                                ? COMPARE(a->kind, b->kind)
           : a->is_own != b->is_own                          ? COMPARE(b->is_own, a->is_own)
           : by_time && a->spent[BEFORE] != b->spent[BEFORE] ? COMPARE(b->spent[BEFORE], a->spent[BEFORE])
                                                             : COMPARE(a, b);
}

// `zeros` are the runs without it. They are only counted, since each run may bring names of its own.
static struct spread spread_of(const struct figure *figure, size_t zeros)
{
    size_t seen = figure->runs[BEFORE].count, count = zeros + seen;
    double *values = xcalloc(seen, sizeof *values);
    for (size_t i = 0; i < seen; i++)
        values[i] = figure->runs[BEFORE].items[i].observation.value;
    qsort(values, seen, sizeof *values, compare_values);
    struct spread spread = {figure, .least = zeros ? 0 : values[0], values[seen - 1], count};
    const size_t middle[] = {(count - 1) / 2, count / 2};
    for (size_t i = 0; i < COUNT_OF(middle); i++)
        spread.median += middle[i] < zeros ? 0 : values[middle[i] - zeros] / 2;
    free(values);
    return spread;
}

static struct listing list_rows(const struct subject_runs *subject)
{
    struct listing listing = {.subject = subject};
    size_t recorded[FIGURE_KIND_COUNT];
    for (enum figure_kind kind = 0; kind < FIGURE_KIND_COUNT; kind++)
        recorded[kind] = study_count_recorded(&subject->study, BEFORE, kind);
    VEC_EACH (figure, &subject->study.figures) {
        size_t seen = figure->runs[BEFORE].count;
        if (seen)
            VEC_PUSH(
                &listing.rows,
                spread_of(figure, figure_may_be_zero(figure, BEFORE) ? recorded[figure->kind] - seen : 0));
    }
    VEC_SORT(&listing.rows, compare_rows);
    return listing;
}

// For the runs in order; `next` starts at 0. NAN where a run has none.
static double value_in(const struct study *study, const struct figure *figure, size_t run, size_t *next)
{
    if (*next < figure->runs[BEFORE].count && figure->runs[BEFORE].items[*next].run == run)
        return figure->runs[BEFORE].items[(*next)++].observation.value;
    return study_counts_as_zero(study, figure, BEFORE, run) ? 0 : NAN;
}

static char *each_as_text(const struct subject_runs *subject, const struct figure *figure, size_t limit)
{
    char *text = NULL;
    size_t count = subject->recordings.count, shown = layout_rows_shown(count, limit), next = 0;
    for (size_t run = 0; run < shown; run++)
        text_append(&text, "%s%s", run ? ", " : "",
                    figure_format(figure, NULL, value_in(&subject->study, figure, run, &next)).text);
    text_append(&text, "%s", shown < count ? ", ..." : "");
    return text;
}

static json_t *each_as_json(const struct subject_runs *subject, const struct figure *figure)
{
    json_t *values = json_array();
    for (size_t run = 0, next = 0; run < subject->recordings.count; run++) {
        double value = value_in(&subject->study, figure, run, &next);
        json_array_append_new(values, isnan(value) ? json_null() : json_real(value));
    }
    return values;
}

static void row_columns(struct cells *out, const void *item)
{
    const struct spread *row = item;
    const struct listing *listing = out->context;
#define AMOUNT(value) SHOWN_AS(value, figure_format(row->figure, NULL, value).text)
    COLUMN("name", out->title, UNIT_WORDS,
           SHOWN_AS(row->figure->name, TAKEN(figure_label(row->figure, xstrdup))));
    FIELD("measure", UNIT_WORDS, measure_name(row->figure->measure));
    FIELD("unit", UNIT_WORDS, row->figure->unit);
    COLUMN("runs", "Runs", UNIT_COUNT, row->count);
    COLUMN("median", "Median", UNIT_NUMBER, AMOUNT(row->median));
    COLUMN("least", "Least", UNIT_NUMBER, AMOUNT(row->least));
    COLUMN("most", "Most", UNIT_NUMBER, AMOUNT(row->most));
    COLUMN("each", "Each run", UNIT_SUBJECT,
           SHOWN_AS(each_as_json(listing->subject, row->figure),
                    TAKEN(each_as_text(listing->subject, row->figure, out->limit))));
}

static bool is_of_kind(const void *row, const void *context)
{
    return ((const struct spread *)row)->figure->kind == ((const struct listing *)context)->kind;
}

static void subject_fields(struct cells *out, const void *item)
{
    static const enum figure_kind kinds[] = {FIGURE_STARTUP, FIGURE_FRAMES, FIGURE_JANK,  FIGURE_SECTION,
                                             FIGURE_MESSAGE, FIGURE_BINDER, FIGURE_MEMORY};
    const struct subject_runs *subject = item;
    struct listing listing = list_rows(subject);
    FIELD("subject", UNIT_SUBJECT, NONEMPTY(subject->name));
    FIELD("recordings", UNIT_JSON, json_texts(&subject->recordings));
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        listing.kind = kinds[i];
        TABLE(figure_kind_name(kinds[i]), figure_kind_title(&subject->study, kinds[i]),
              ROWS(&listing.rows, row_columns, &listing, .where = is_of_kind));
    }
    VEC_FREE(&listing.rows);
}

void across_runs_print(const struct across_runs *across, FILE *out, size_t limit)
{
    VEC_EACH (subject, &across->list) {
        if (across->list.count > 1 && subject->study.figures.count) {
            fputc('\n', out);
            layout_paragraph(out, "Runs of ", *subject->name ? subject->name : "other targets");
        }
        document_print(subject_fields, subject, NULL, (struct document_page){out, .limit = limit});
    }
}

json_t *across_runs_json(const struct across_runs *across)
{
    json_t *subjects = json_array();
    VEC_EACH (subject, &across->list)
        json_array_append_new(subjects, row_json(subject_fields, subject, NULL));
    return subjects;
}

void across_runs_free(struct across_runs *across)
{
    VEC_EACH (subject, &across->list) {
        study_free(&subject->study);
        string_list_free(&subject->recordings);
    }
    VEC_FREE(&across->list);
    key_table_free(&across->subjects);
}

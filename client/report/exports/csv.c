// One table, with a row for each sample of one event, each looper message and each binder call. Their columns
// share a place if they have the same name, and a row leaves empty the places that its kind lacks.
#include <inttypes.h>
#include <string.h>

#include "client/model/call_terms.h"
#include "client/model/message_terms.h"
#include "client/model/sample_index.h"
#include "client/report/exports/export_format.h"
#include "common/base/text.h"

// Scripts count on these places. Any other column comes after them, unless it is left out.
static const char *const first_columns[] = {
    "start_ns",    "pid",        "tid",        "process",  "thread",        "name",     "wall_ns",
    "event",       "weight",     "cpu",        "library",  "truncated",     "stack",    "cpu_ns",
    "runnable_ns", "blocked_ns", "unknown_ns", "inferred", "may_be_merged", "outcome",  "server_pid",
    "server_tid",  "server",     "code",       "flags",    "bytes",         "queue_ns", "service_ns"};
static const char *const left_out[] = {"method", "failure", "nested", "reply_bytes", "lock_wait_ns"};

static void sample_columns(struct cells *out, const void *row)
{
    const struct profile *profile = out->context;
    const struct profile_samples *samples = &profile->samples;
    const struct task *threads = profile->timeline.tasks.items;
    const struct thread_name *names = profile->thread_names.items;
    const struct profile_event *events = profile->events.items;
    size_t i = out->has_row ? *(const size_t *)row : 0;
    FIELD("start_ns", UNIT_TIME, samples->time_ns[i]);
    FIELD("pid", UNIT_NUMBER, NONZERO(threads[samples->thread[i]].pid));
    FIELD("tid", UNIT_NUMBER, threads[samples->thread[i]].tid);
    FIELD("process", UNIT_WORDS, names[samples->thread_name[i]].process_name);
    FIELD("thread", UNIT_WORDS, names[samples->thread_name[i]].name);
    FIELD("name", UNIT_SUBJECT,
          KNOWN_IF(samples->stack[i] != EMPTY_STACK,
                   profile->functions.items[profile_function_of(profile, samples->stack[i])].name));
    FIELD("wall_ns", UNIT_NS, KNOWN_IF(event_has_lengths(&events[samples->event[i]]), samples->weight[i]));
    FIELD("event", UNIT_WORDS, events[samples->event[i]].name);
    FIELD("weight", UNIT_COUNT, samples->weight[i]);
    FIELD("cpu", UNIT_NUMBER, NOT_NEGATIVE((int32_t)samples->cpu[i]));
    FIELD("library", UNIT_WORDS,
          KNOWN_IF(samples->stack[i] != EMPTY_STACK, profile_library_of(profile, samples->stack[i])->path));
    FIELD("truncated", UNIT_FLAG, ending_is_cut(samples->ending[i]));
    FIELD("stack", UNIT_WORDS, TAKEN(profile_describe_stack(profile, samples->stack[i], PROFILE_MAX_DEPTH)));
}

// Of two columns with one name, the later counts.
static void exported_call_columns(struct cells *out, const void *row)
{
    const struct binder_call *call = row;
    call_columns(out, call);
    FIELD("name", UNIT_SUBJECT, call->method);
    FIELD("server_pid", UNIT_NUMBER, KNOWN_IF(call_was_traced(call), call->server_pid));
    FIELD("flags", UNIT_NUMBER, KNOWN_IF(call_was_traced(call), call->flags));
}

// ---- Writing ----

#define NO_PLACE SIZE_MAX

struct place {
    const char *name;
    char *text;     // in the row that is being written, or NULL
    int64_t number; // likewise, or negative
};
typedef VEC(struct place) place_list;

// One kind of row.
struct csv_cells {
    struct cells cells;
    const char *kind;
    table_columns *columns;
    place_list *places;
    VEC(size_t) place_of_column; // so that a row needs no search by name
    size_t next_column;
};

static size_t find_place(place_list *places, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(left_out); i++)
        if (strcmp(left_out[i], name) == 0)
            return NO_PLACE;
    VEC_EACH (place, places)
        if (strcmp(place->name, name) == 0)
            return place - places->items;
    VEC_PUSH(places, (struct place){name, NULL, -1});
    return places->count - 1;
}

static bool wants(struct cells *out, struct column column)
{
    struct csv_cells *csv = (struct csv_cells *)out;
    if (!column.name || column.unit == UNIT_JSON || column.unit == UNIT_TABLE)
        return false;
    if (!out->has_row)
        VEC_PUSH(&csv->place_of_column, find_place(csv->places, column.name));
    return out->has_row && csv->place_of_column.items[csv->next_column++] != NO_PLACE;
}

static void put(struct cells *out, struct column column, struct value value)
{
    struct csv_cells *csv = (struct csv_cells *)out;
    struct place *place = &csv->places->items[csv->place_of_column.items[csv->next_column - 1]];
    free(place->text);
    place->text =
        unit_is_words(column.unit) ? text_printable(value.kind == VALUE_TEXT ? value.text : "") : NULL;
    place->number = value.kind == VALUE_INTEGER ? (int64_t)value.integer : -1;
}

static struct csv_cells add_kind(place_list *places, const char *kind, table_columns *columns,
                                 const void *context)
{
    struct csv_cells csv = {{context, .wants = wants, .put = put}, kind, columns, .places = places};
    columns(&csv.cells, NULL);
    csv.cells.has_row = true;
    return csv;
}

// Quoted, and with an apostrophe before what a spreadsheet would take for a formula.
static void write_text(FILE *out, const char *text)
{
    const char *start = text + strspn(text, " ");
    fputs(*start && strchr("=+-@", *start) ? ",\"'" : ",\"", out);
    for (const char *quote; (quote = strchr(text, '"')); text = quote + 1) {
        fwrite(text, 1, quote - text, out);
        fputs("\"\"", out);
    }
    fputs(text, out);
    fputc('"', out);
}

static void write_row(FILE *out, struct csv_cells *csv, const void *row)
{
    csv->next_column = 0;
    csv->columns(&csv->cells, row);
    fputs(csv->kind, out);
    VEC_EACH (place, csv->places) {
        if (place->text)
            write_text(out, place->text);
        else if (place->number >= 0)
            fprintf(out, ",%" PRId64, place->number);
        else
            fputc(',', out);
        free(place->text);
        *place = (struct place){place->name, NULL, -1};
    }
    fputc('\n', out);
}

static void write_csv(const struct profile *profile, uint32_t event, FILE *out)
{
    const struct timeline *timeline = &profile->timeline;
    place_list places = {0};
    for (size_t i = 0; i < COUNT_OF(first_columns); i++)
        find_place(&places, first_columns[i]);
    struct csv_cells sample_rows = add_kind(&places, "sample", sample_columns, profile);
    struct csv_cells message_rows = add_kind(&places, "message", message_columns, timeline);
    struct csv_cells call_rows = add_kind(&places, "call", exported_call_columns, timeline);
    fputs("kind", out);
    VEC_EACH (place, &places)
        fprintf(out, ",%s", place->name);
    fputc('\n', out);

    sample_list samples = samples_by_time(profile, event);
    for (size_t i = 0; i < samples.count && !ferror(out); i++)
        write_row(out, &sample_rows, &samples.items[i].row);
    VEC_EACH (turn, &timeline->turns) {
        if (timeline_selects_task(timeline, turn->task, turn->start_ns)) {
            struct message message = message_of_turn(timeline, turn);
            write_row(out, &message_rows, &message);
        }
    }
    VEC_EACH (call, &timeline->calls)
        if (timeline_selects_task(timeline, call->caller, call->sent_ns))
            write_row(out, &call_rows, call);
    VEC_FREE(&samples);
    VEC_FREE(&sample_rows.place_of_column);
    VEC_FREE(&message_rows.place_of_column);
    VEC_FREE(&call_rows.place_of_column);
    VEC_FREE(&places);
}

const struct export_format csv_format = {.write = write_csv};

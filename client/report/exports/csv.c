// One table, with a row for each sample of one event, and each looper message, binder call, slice and frame.
// Their columns share a place if they have the same name, and a row leaves empty the places that its kind
// lacks.
#include <inttypes.h>
#include <string.h>

#include "client/model/call_terms.h"
#include "client/model/frame_terms.h"
#include "client/model/message_terms.h"
#include "client/model/sample_index.h"
#include "client/model/sample_terms.h"
#include "client/model/slice_terms.h"
#include "client/report/exports/export_format.h"
#include "client/text/csv_field.h"

// Scripts count on these places. Any other column comes after them, unless it is left out.
static const char *const first_columns[] = {
    "start_ns",    "pid",        "tid",        "process",  "thread",        "name",     "wall_ns",
    "event",       "weight",     "cpu",        "library",  "truncated",     "stack",    "cpu_ns",
    "runnable_ns", "blocked_ns", "unknown_ns", "inferred", "may_be_merged", "outcome",  "server_pid",
    "server_tid",  "server",     "code",       "flags",    "bytes",         "queue_ns", "service_ns"};
static const char *const left_out[] = {"method", "failure", "nested", "reply_bytes", "lock_wait_ns"};
static const struct {
    const char *name, *here;
} renamed[] = {{"time_ns", "start_ns"}, {"function", "name"}, {"kind", "name"}};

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
    char *text; // in the row that is being written, or NULL
    bool has_number;
    int64_t number;
};
typedef VEC(struct place) place_list;

// One kind of row.
struct csv_cells {
    struct cells cells;
    const char *kind;
    table_columns *columns;
    place_list *places;
    FILE *file;
    VEC(size_t) place_of_column; // so that a row needs no search by name
    size_t next_column;
};

static size_t find_place(place_list *places, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(left_out); i++)
        if (strcmp(left_out[i], name) == 0)
            return NO_PLACE;
    for (size_t i = 0; i < COUNT_OF(renamed); i++)
        name = strcmp(renamed[i].name, name) == 0 ? renamed[i].here : name;
    VEC_EACH (place, places)
        if (strcmp(place->name, name) == 0)
            return place - places->items;
    VEC_PUSH(places, (struct place){.name = name});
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
    place->text = unit_is_words(column.unit) ? xstrdup(value.kind == VALUE_TEXT ? value.text : "") : NULL;
    place->has_number = value.kind == VALUE_INTEGER;
    place->number = (int64_t)value.integer;
}

static struct csv_cells add_kind(FILE *file, place_list *places, const char *kind, table_columns *columns,
                                 const void *context)
{
    struct csv_cells csv = {
        {context, .wants = wants, .put = put}, kind, columns, .places = places, .file = file};
    columns(&csv.cells, NULL);
    csv.cells.has_row = true;
    return csv;
}

static void write_row(struct csv_cells *csv, const void *row)
{
    FILE *out = csv->file;
    csv->next_column = 0;
    csv->columns(&csv->cells, row);
    fputs(csv->kind, out);
    VEC_EACH (place, csv->places) {
        fputc(',', out);
        if (place->text)
            csv_field_write(out, place->text);
        else if (place->has_number)
            fprintf(out, "%" PRId64, place->number);
        free(place->text);
        *place = (struct place){.name = place->name};
    }
    fputc('\n', out);
}

static void write_slice(void *csv, const struct listed_slice *slice)
{
    write_row(csv, slice);
}

static void write_csv(const struct profile *profile, uint32_t event, FILE *out)
{
    const struct timeline *timeline = &profile->timeline;
    place_list places = {0};
    for (size_t i = 0; i < COUNT_OF(first_columns); i++)
        find_place(&places, first_columns[i]);
    struct csv_cells sample_rows = add_kind(out, &places, "sample", sample_columns, profile);
    struct csv_cells message_rows = add_kind(out, &places, "message", message_columns, timeline);
    struct csv_cells call_rows = add_kind(out, &places, "call", exported_call_columns, timeline);
    struct csv_cells slice_rows = add_kind(out, &places, "slice", listed_slice_columns, timeline);
    struct csv_cells frame_rows = add_kind(out, &places, "frame", listed_frame_columns, timeline);
    fputs("kind", out);
    VEC_EACH (place, &places)
        fprintf(out, ",%s", place->name);
    fputc('\n', out);

    sample_list samples = samples_by_time(profile, event);
    for (size_t i = 0; i < samples.count && !ferror(out); i++)
        write_row(&sample_rows, &samples.items[i].row);
    VEC_EACH (turn, &timeline->turns) {
        if (timeline_selects_task(timeline, turn->task, turn->start_ns)) {
            struct message message = message_of_turn(timeline, turn);
            write_row(&message_rows, &message);
        }
    }
    VEC_EACH (call, &timeline->calls)
        if (timeline_selects_task(timeline, call->caller, call->sent_ns))
            write_row(&call_rows, call);
    slices_visit(timeline, write_slice, &slice_rows);
    VEC_EACH (frame, &profile_drawn_frames(profile)->list)
        write_row(&frame_rows, frame);
    VEC_FREE(&samples);
    VEC_FREE(&sample_rows.place_of_column);
    VEC_FREE(&message_rows.place_of_column);
    VEC_FREE(&call_rows.place_of_column);
    VEC_FREE(&slice_rows.place_of_column);
    VEC_FREE(&frame_rows.place_of_column);
    VEC_FREE(&places);
}

const struct export_format csv_format = {.write = write_csv};

#include "client/text/columns.h"

#include <inttypes.h>
#include <math.h>

#include "common/base/clock.h"

struct value value_itself(struct value value)
{
    return value;
}

struct value value_of_text(const char *text)
{
    return (struct value){text ? VALUE_TEXT : VALUE_UNKNOWN, .text = text};
}

struct value value_of_json(json_t *json)
{
    return (struct value){VALUE_JSON, .json = json};
}

struct value value_of_real(double number)
{
    return KNOWN_IF(isfinite(number), json_real(number));
}

struct value value_of_integer(uint64_t number)
{
    return (struct value){VALUE_INTEGER, .integer = number};
}

void cells_put(struct cells *out, struct column column, struct value value)
{
    if (value.kind == VALUE_ROWS && !value.table->context)
        value.table->context = out->context;
    bool is_taken = value.kind == VALUE_TAKEN_TEXT;
    out->put(out, column, is_taken ? value_of_text(value.text) : value);
    if (is_taken)
        free((char *)value.text);
}

void cells_include(struct cells *out, table_columns *columns, const char *title, const void *part)
{
    const char *outer = out->title;
    out->title = title;
    columns(out, part);
    out->title = outer;
}

// NULL if it is not among those that are asked for.
static const void *row_at(const struct rows *rows, size_t place)
{
    const void *row = (const char *)rows->items + place * rows->item_size;
    return !rows->where || rows->where(row, rows->context) ? row : NULL;
}

// ---- Text ----

struct text_cells {
    struct cells cells;
    struct table table;
    uint64_t start_ns;
    enum column_unit group; // that is being written: UNIT_NUMBER stands for all figures
};

static bool text_wants(struct cells *out, struct column column)
{
    struct text_cells *text = (struct text_cells *)out;
    bool is_figure = !unit_is_words(column.unit);
    if (!column.heading || text->group != (is_figure ? UNIT_NUMBER : column.unit))
        return false;
    if (!out->has_row)
        table_add_column(&text->table, column.heading, is_figure ? ALIGN_RIGHT : ALIGN_LEFT);
    return out->has_row;
}

static struct formatted format_integer(uint64_t number, enum column_unit unit, uint64_t start_ns)
{
    struct formatted result = {"0"};
    if (unit == UNIT_COUNT)
        result = format_count(number);
    else if (unit == UNIT_BYTES)
        result = format_size(number);
    else if (unit == UNIT_NS && number)
        result = format_duration(number);
    else if (unit == UNIT_TIME)
        snprintf(result.text, sizeof result.text, "%.3fs",
                 (double)(int64_t)(number - start_ns) / NS_PER_SECOND);
    else
        snprintf(result.text, sizeof result.text, "%" PRId64, (int64_t)number);
    return result;
}

static void text_put(struct cells *out, struct column column, struct value value)
{
    struct text_cells *text = (struct text_cells *)out;
    if (value.kind == VALUE_INTEGER)
        table_add_cell(&text->table, format_integer(value.integer, column.unit, text->start_ns).text);
    else
        table_add_cell(&text->table, value.kind == VALUE_TEXT     ? value.text
                                     : text->group == UNIT_NUMBER ? "-"
                                                                  : "");
}

// With no row it adds the headings.
static void add_line(struct text_cells *text, table_columns *columns, const void *row)
{
    static const enum column_unit groups[] = {UNIT_NUMBER, UNIT_WORDS, UNIT_SUBJECT};
    text->cells.has_row = row;
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        text->group = groups[i];
        columns(&text->cells, row);
    }
}

static size_t print_table(struct rows rows, struct document_page page)
{
    struct text_cells text = {
        {rows.context, rows.title, rows.in_full, page.limit, true, false, text_wants, text_put},
        .start_ns = page.start_ns};
    add_line(&text, rows.columns, NULL);
    size_t count = 0, limit = rows.whole ? 0 : page.limit;
    for (size_t i = 0; i < rows.count; i++) {
        const void *row = row_at(&rows, i);
        if (row && (++count <= limit || !limit))
            add_line(&text, rows.columns, row);
    }
    if (rows.footer)
        add_line(&text, rows.columns, rows.footer);
    table_print(&text.table, page.out);
    return count - layout_rows_shown(count, limit);
}

size_t rows_print(struct rows rows, FILE *out, size_t limit)
{
    return print_table(rows, (struct document_page){out, .limit = limit});
}

struct document_cells {
    struct cells cells;
    struct document_page page;
};

static bool document_wants(struct cells *out, struct column column)
{
    (void)out;
    return column.heading;
}

static void document_put(struct cells *out, struct column column, struct value value)
{
    struct document_page page = ((struct document_cells *)out)->page;
    if (value.kind == VALUE_TEXT)
        layout_paragraph(page.out, column.heading, value.text);
    for (size_t i = 0; value.kind == VALUE_ROWS && i < value.table->count; i++) {
        if (row_at(value.table, i)) {
            value.table->title = column.heading;
            fputc('\n', page.out);
            layout_left_out(page.out, print_table(*value.table, page));
            return;
        }
    }
}

void document_print(table_columns *columns, const void *row, const void *context, struct document_page page)
{
    struct document_cells document = {
        {context, NULL, false, page.limit, true, true, document_wants, document_put}, page};
    columns(&document.cells, row);
}

// ---- JSON ----

struct json_cells {
    struct cells cells;
    json_t *object;
};

static bool json_wants(struct cells *out, struct column column)
{
    (void)out;
    return column.name;
}

static json_t *rows_json(const struct rows *rows)
{
    json_t *array = json_array();
    for (size_t i = 0; i < rows->count; i++)
        if (row_at(rows, i))
            json_array_append_new(array, row_json(rows->columns, row_at(rows, i), rows->context));
    return array;
}

static void json_put(struct cells *out, struct column column, struct value value)
{
    struct json_cells *json = (struct json_cells *)out;
    json_t *field = value.kind == VALUE_UNKNOWN  ? json_null()
                    : value.kind == VALUE_ROWS   ? rows_json(value.table)
                    : value.kind == VALUE_JSON   ? value.json
                    : value.kind == VALUE_TEXT   ? json_text(value.text)
                    : column.unit == UNIT_FLAG   ? json_boolean(value.integer)
                    : column.unit == UNIT_NUMBER ? json_integer((int64_t)value.integer)
                                                 : json_integer(MIN(value.integer, INT64_MAX));
    if (field)
        json_object_set_new_nocheck(json->object, column.name, field);
}

json_t *row_json(table_columns *columns, const void *row, const void *context)
{
    struct json_cells json = {{context, .has_row = true, json_wants, json_put}, json_object()};
    columns(&json.cells, row);
    return json.object;
}

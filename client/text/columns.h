// A table is described once, and its text, JSON and CSV all come from that. The description is a function
// with a line for each column: its name, its heading, its unit, and a getter.
//
//     static void call_columns(struct cells *out, const void *row)
//     {
//         const struct binder_call *call = row;
//         COLUMN("wall_ns", "Wall", UNIT_NS, call->end_ns - call->sent_ns);
//     }
//
// The macros write to `out`, and run a getter only for a format that has its column. To list the columns the
// function is called with no row, so only getters may read the row. JSON has the columns in order; the text
// has the figures, then the words, then the subject.
#pragma once

#include "client/text/json_fields.h"
#include "client/text/layout.h"

enum column_unit {
    UNIT_COUNT,
    UNIT_NS,
    UNIT_TIME, // a moment; the text counts from the recording's start, as --from does
    UNIT_BYTES,
    UNIT_NUMBER, // an id or another bare number, which may be negative
    UNIT_FLAG,
    UNIT_WORDS,
    UNIT_SUBJECT, // the words that say what the row is about
    UNIT_TABLE,
    UNIT_JSON, // an array or an object, which like a table is not in CSV
};

static inline bool unit_is_words(enum column_unit unit)
{
    return unit == UNIT_WORDS || unit == UNIT_SUBJECT;
}

struct column {
    const char *name, *heading;
    enum column_unit unit;
};

// ---- Values ----

// A getter gives a whole number, a double, a string (NULL if unknown), a json_t, or one of these.
struct value {
    enum {
        VALUE_UNKNOWN, // null in JSON, and a dash among the text's figures
        VALUE_INTEGER,
        VALUE_TEXT,
        VALUE_TAKEN_TEXT,
        VALUE_ROWS,
        VALUE_JSON, // which is taken over; NULL leaves the key out
    } kind;
    union {
        uint64_t integer;
        const char *text;
        struct rows *table;
        json_t *json;
    };
};

#define KNOWN_IF(known, getter) ((known) ? VALUE_OF(getter) : (struct value){VALUE_UNKNOWN})

// For a column that people read in another form than programs do.
#define SHOWN_AS(getter, shown) (out->is_text ? VALUE_OF(shown) : VALUE_OF(getter))

#define NONEMPTY(text) KNOWN_IF(*(text), text)
#define NONZERO(number) KNOWN_IF((number) != 0, number)
#define NOT_NEGATIVE(number) KNOWN_IF((number) >= 0, number)

// Text that is freed after use.
#define TAKEN(string) ((struct value){VALUE_TAKEN_TEXT, .text = (string)})

#define VALUE_OF(getter) \
    _Generic((getter), struct value: value_itself, char *: value_of_text, const char *: value_of_text, \
             json_t *: value_of_json, double: value_of_real, default: value_of_integer)(getter)
struct value value_itself(struct value value);
struct value value_of_text(const char *text);
struct value value_of_json(json_t *json);
struct value value_of_real(double number); // unknown unless it is finite
struct value value_of_integer(uint64_t number);

// ---- Describing a table ----

// Where a row's cells go. A format embeds it.
struct cells {
    const void *context; // what the getters need besides the row
    const char *title;   // a heading that whoever uses the description chooses
    bool in_full;        // the text is to have what the description leaves out by default
    size_t limit;        // of rows in each table of a text; 0 for all
    bool is_text, has_row;
    bool (*wants)(struct cells *out, struct column column);
    void (*put)(struct cells *out, struct column column, struct value value);
};

typedef void table_columns(struct cells *out, const void *row);

// A name or a heading may be NULL: a FIELD is not in the text, and a TEXT_COLUMN is nowhere else.
#define COLUMN(name, heading, unit, getter)                                       \
    (out->wants(out, (struct column){name, heading, unit})                        \
         ? cells_put(out, (struct column){name, heading, unit}, VALUE_OF(getter)) \
         : (void)0)
#define FIELD(name, unit, getter) COLUMN(name, NULL, unit, getter)
#define TEXT_COLUMN(heading, unit, getter) COLUMN(NULL, heading, unit, getter)
void cells_put(struct cells *out, struct column column, struct value value);

// All the columns of another description, for a part of the row. FIELDS_OF leaves them out of the text.
#define COLUMNS_OF(columns, title, part) cells_include(out, columns, title, out->has_row ? (part) : NULL)
#define FIELDS_OF(columns, part) (out->is_text ? (void)0 : COLUMNS_OF(columns, NULL, part))
void cells_include(struct cells *out, table_columns *columns, const char *title, const void *part);

// A table inside the row, with the row's context unless it has its own. The heading is its title.
#define TABLE(name, heading, contents) \
    COLUMN(name, heading, UNIT_TABLE, ((struct value){VALUE_ROWS, .table = (struct rows[]){contents}}))

// ---- Using one ----

struct rows {
    const void *items;
    size_t count, item_size;
    table_columns *columns;
    const void *context;
    const char *title;
    bool in_full;
    bool (*where)(const void *row, const void *context); // NULL for every row
    const void *footer;                                  // a last row of the text, whatever the limit
    bool whole;                                          // the text shows every row, whatever the limit
};

// The items of a VEC. Their columns and context follow, and then any other field.
#define ROWS(vec, ...) \
    ((struct rows){(vec)->items, (vec)->count, .item_size = sizeof *(vec)->items, __VA_ARGS__})

// Prints at most `limit` rows, or all with 0, and returns how many it left out.
size_t rows_print(struct rows rows, FILE *out, size_t limit);

// One row as an object.
json_t *row_json(table_columns *columns, const void *row, const void *context);

// A document is one row that holds tables. Its text has those with rows, and a paragraph for any other
// column, after its heading.
struct document_page {
    FILE *out;
    size_t limit;      // of rows in each table; 0 for all
    uint64_t start_ns; // of the recording
};
void document_print(table_columns *columns, const void *row, const void *context, struct document_page page);

#define PARAGRAPH(getter) TEXT_COLUMN("", UNIT_WORDS, getter)

#include "client/query/results.h"

#include <math.h>
#include <string.h>

#include "client/text/csv_field.h"
#include "client/text/layout.h"
#include "client/text/print.h"
#include "common/base/text.h"

enum {
    // A table's widths need all its rows, so a long one is printed in pieces.
    ROWS_IN_A_TABLE = 10000
};

struct results {
    sqlite3_stmt *statement;
    string_list names;
    int status; // of the last step
};

static bool has_name(const string_list *names, const char *name)
{
    VEC_EACH (other, names)
        if (strcmp(*other, name) == 0)
            return true;
    return false;
}

// An object would keep only one of two columns with the same name, so the second becomes "name:1".
static string_list name_columns(sqlite3_stmt *statement)
{
    string_list names = {0};
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        const char *given = must_allocate((char *)sqlite3_column_name(statement, i));
        char *name = text_repair_utf8(xstrdup(given));
        for (unsigned number = 1; has_name(&names, name); number++) {
            free(name);
            name = text_repair_utf8(xasprintf("%s:%u", given, number));
        }
        VEC_PUSH(&names, name);
    }
    return names;
}

static bool has_row(const struct results *results)
{
    return results->status == SQLITE_ROW && !ferror(stdout);
}

static void step(struct results *results)
{
    results->status = sqlite3_step(results->statement);
}

struct cell {
    char *text; // NULL for NULL; a blob is in hexadecimal
    bool is_number;
};

static struct cell read_cell(const struct results *results, int column)
{
    sqlite3_stmt *statement = results->statement;
    int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_NULL || (type == SQLITE_FLOAT && !isfinite(sqlite3_column_double(statement, column))))
        return (struct cell){0};
    if (type != SQLITE_BLOB)
        return (struct cell){xstrdup(must_allocate((char *)sqlite3_column_text(statement, column))),
                             type != SQLITE_TEXT};
    const uint8_t *bytes = sqlite3_column_blob(statement, column);
    size_t size = sqlite3_column_bytes(statement, column);
    char *text = xcalloc(size + 1, 2);
    for (size_t i = 0; i < size; i++)
        snprintf(text + 2 * i, 3, "%02x", bytes[i]);
    return (struct cell){text, false};
}

static void print_table(struct results *results)
{
    struct table table = {0};
    VEC_EACH (name, &results->names)
        table_add_column(&table, *name, ALIGN_LEFT);
    for (size_t rows = 0; rows < ROWS_IN_A_TABLE && has_row(results); rows++, step(results)) {
        for (size_t i = 0; i < results->names.count; i++) {
            struct cell cell = read_cell(results, i);
            table.columns.items[i] = cell.is_number ? ALIGN_RIGHT : table.columns.items[i];
            table_add_cell(&table, cell.text ? cell.text : "NULL");
            free(cell.text);
        }
    }
    table_print(&table, stdout);
}

static void print_csv(struct results *results)
{
    VEC_EACH (name, &results->names) {
        fputs(name == results->names.items ? "" : ",", stdout);
        csv_field_write(stdout, *name);
    }
    for (putchar('\n'); has_row(results); step(results)) {
        for (size_t i = 0; i < results->names.count; i++) {
            struct cell cell = read_cell(results, i);
            fputs(i ? "," : "", stdout);
            if (cell.is_number)
                fputs(cell.text, stdout);
            else if (cell.text)
                csv_field_write(stdout, cell.text);
            free(cell.text);
        }
        putchar('\n');
    }
}

static void write_json_text(FILE *out, const char *text)
{
    json_t *string = json_text(text);
    json_dumpf(string, out, JSON_ENSURE_ASCII | JSON_ENCODE_ANY);
    json_decref(string);
}

// It is held back, as text, since an error's document may have to take its place.
static void print_objects(struct results *results)
{
    char *text;
    size_t size;
    FILE *out = must_allocate(open_memstream(&text, &size));
    for (const char *before = "{"; has_row(results); step(results), before = ", {") {
        for (size_t i = 0; i < results->names.count; i++) {
            struct cell cell = read_cell(results, i);
            fputs(i ? ", " : before, out);
            write_json_text(out, results->names.items[i]);
            fputs(": ", out);
            if (cell.text && !cell.is_number)
                write_json_text(out, cell.text);
            else
                fputs(cell.text ? cell.text : "null", out);
            free(cell.text);
        }
        must_allocate(fputc('}', out) == EOF ? NULL : out);
    }
    fclose(out);
    if (results->status == SQLITE_DONE) {
        putchar('[');
        fwrite(text, 1, size, stdout);
        puts("]");
    }
    free(text);
}

bool results_print(sqlite3_stmt *statement, enum result_format format)
{
    struct results results = {statement, name_columns(statement), sqlite3_step(statement)};
    if (results.status == SQLITE_ROW || results.status == SQLITE_DONE) {
        (format == RESULT_JSON ? print_objects : format == RESULT_CSV ? print_csv : print_table)(&results);
        while (has_row(&results)) {
            putchar('\n');
            print_table(&results);
        }
    }
    fflush(stdout);
    string_list_free(&results.names);
    return results.status == SQLITE_ROW || results.status == SQLITE_DONE;
}

#include "client/text/layout.h"

#include <string.h>

#include "client/os/terminal.h"
#include "client/text/names.h"
#include "common/base/text.h"

enum {
    GAP = 2,
    NARROWEST_TERMINAL = 40,
    NARROWEST_NAME = 16,
    // An inner column of names gets at most this part of a terminal.
    INNER_NAME_DIVISOR = 5,
};

size_t layout_width(FILE *out)
{
    size_t columns = terminal_columns(out);
    return columns ? MAX(columns, NARROWEST_TERMINAL) : 0;
}

void layout_paragraph(FILE *out, const char *prefix, const char *text)
{
    char *printable = text_printable(text), *rest = printable;
    size_t width = layout_width(out), indent = strlen(prefix), column = indent;
    fputs(prefix, out);
    for (const char *word, *space = ""; (word = strsep(&rest, " ")); space = " ") {
        if (width && *space && column + 1 + name_width(word) > width) {
            fprintf(out, "\n%*s", (int)indent, "");
            column = indent;
            space = "";
        }
        fprintf(out, "%s%s", space, word);
        column += strlen(space) + name_width(word);
    }
    fputc('\n', out);
    free(printable);
}

void layout_take_paragraph(FILE *out, const char *prefix, char *text)
{
    layout_paragraph(out, prefix, text);
    free(text);
}

void layout_left_out(FILE *out, size_t rows)
{
    if (rows)
        fprintf(out, "(%s more; --limit 0 shows all)\n", format_count(rows).text);
}

struct formatted format_share(uint64_t part, uint64_t whole)
{
    double percent = whole ? 100.0 * (double)part / (double)whole : 0;
    if (part > 0 && percent < 0.05)
        return (struct formatted){"<0.1%"};
    if (part < whole && percent >= 99.95)
        return (struct formatted){">99.9%"};
    struct formatted result;
    snprintf(result.text, sizeof result.text, "%.1f%%", percent);
    return result;
}

void table_add_column(struct table *table, const char *heading, enum alignment alignment)
{
    VEC_PUSH(&table->columns, alignment);
    table_add_cell(table, heading);
}

void table_add_cell(struct table *table, const char *text)
{
    VEC_PUSH(&table->cells, text_printable(text));
}

void table_take_cell(struct table *table, char *text)
{
    table_add_cell(table, text);
    free(text);
}

// Returns each column's width.
static size_t *measure(const struct table *table, size_t terminal)
{
    size_t count = table->columns.count, *widths = xcalloc(count, sizeof *widths), used = 0;
    for (size_t column = 0; column < count; column++) {
        for (size_t cell = column; cell < table->cells.count; cell += count)
            widths[column] = MAX(widths[column], name_width(table->cells.items[cell]));
        if (terminal && table->columns.items[column] == ALIGN_LEFT) {
            size_t room = column + 1 < count ? terminal / INNER_NAME_DIVISOR : terminal - MIN(used, terminal);
            widths[column] = MIN(widths[column], MAX(room, NARROWEST_NAME));
        }
        used += widths[column] + GAP;
    }
    return widths;
}

static void print_cell(FILE *out, const char *cell, size_t width, enum alignment alignment, bool last)
{
    char *text = name_shorten(cell, width);
    int padding = width - name_width(text);
    if (alignment == ALIGN_RIGHT)
        fprintf(out, "%*s%s", padding, "", text);
    else
        fprintf(out, "%s%*s", text, last ? 0 : padding, "");
    fprintf(out, "%*s", last ? 0 : GAP, last ? "\n" : "");
    free(text);
}

void table_print(struct table *table, FILE *out)
{
    size_t count = table->columns.count, *widths = measure(table, layout_width(out));
    for (size_t row = 0; row < table->cells.count; row += count)
        for (size_t column = 0; column < count; column++)
            print_cell(out, table->cells.items[row + column], widths[column], table->columns.items[column],
                       column + 1 == count);
    free(widths);
    table_free(table);
}

void table_free(struct table *table)
{
    VEC_FREE(&table->columns);
    string_list_free(&table->cells);
}

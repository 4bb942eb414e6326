// A comparison for a pull request. All that a recording said is in code spans, where it can be no link, no
// mention and no HTML.
#include <string.h>

#include "client/analysis/diff/suite.h"
#include "common/base/text.h"

// Its fence is longer than any run of backticks inside.
static char *quote(const char *text)
{
    char *plain = text_printable(text);
    size_t fence = 1;
    for (const char *at = plain; *at; at += MAX(strspn(at, "`"), 1))
        fence = MAX(fence, strspn(at, "`") + 1);
    char *ticks = xcalloc(fence + 1, 1);
    memset(ticks, '`', fence);
    const char *pad = fence > 1 || !*plain ? " " : "";
    char *span = xasprintf("%s%s%s%s%s", ticks, pad, plain, pad, ticks);
    free(ticks);
    free(plain);
    return span;
}

static void print_item(FILE *out, const char *prefix, char *markdown)
{
    fprintf(out, "- %s%s\n", prefix, markdown);
    free(markdown);
}

struct markdown_cells {
    struct cells cells;
    FILE *out;
    char *rule; // under the headings
};

static bool wants_cell(struct cells *out, struct column column)
{
    struct markdown_cells *markdown = (struct markdown_cells *)out;
    if (column.heading && !out->has_row) {
        fprintf(markdown->out, "| %s ", column.heading);
        text_append(&markdown->rule, unit_is_words(column.unit) ? "|---" : "|--:");
    }
    return column.heading && out->has_row;
}

// A bar ends a cell even inside a code span.
static void put_cell(struct cells *out, struct column column, struct value value)
{
    FILE *file = ((struct markdown_cells *)out)->out;
    char *text = unit_is_words(column.unit) ? quote(value.text) : xstrdup(value.text);
    fputs("| ", file);
    for (const char *at = text; *at; at++)
        fprintf(file, *at == '|' ? "\\%c" : "%c", *at);
    fputc(' ', file);
    free(text);
}

static void print_table(const struct comparison *comparison, enum figure_kind kind, bool changed,
                        size_t limit, FILE *out)
{
    struct compared of = {comparison, .kind = kind};
    struct markdown_cells markdown = {
        {&of, figure_kind_title(comparison->study, kind), .is_text = true, .wants = wants_cell, put_cell},
        .out = out};
    size_t count = 0;
    bool has_steadied = false;
    VEC_EACH (change, &comparison->changes) {
        if (change->figure->kind != kind || change_stands_out(change) != changed ||
            (++count > limit && limit))
            continue;
        if (count == 1) {
            fputc('\n', out);
            change_columns(&markdown.cells, NULL);
            fprintf(out, "|\n%s|\n", markdown.rule);
            markdown.cells.has_row = true;
        }
        change_columns(&markdown.cells, change);
        fputs("|\n", out);
        has_steadied |= change->steadied;
    }
    if (count > layout_rows_shown(count, limit))
        fprintf(out, "\nAnd %s more.\n", format_count(count - limit).text);
    if (has_steadied)
        fputs("\n\\* " STEADIED_FOOTNOTE "\n", out);
    free(markdown.rule);
}

static void print_obstacles(const obstacle_list *obstacles, struct gate gate, enum outcome outcome, FILE *out)
{
    VEC_EACH (obstacle, obstacles) {
        char *sentence = obstacle_sentence(obstacle, gate, outcome);
        print_item(out, gate_waives(gate, obstacle->kind) ? "Allowed: " : "Problem: ", quote(sentence));
        free(sentence);
    }
}

static void print_notes(const string_list *notes, FILE *out)
{
    VEC_EACH (note, notes)
        print_item(out, "Note: ", quote(*note));
}

static void print_comparison(const struct comparison *comparison, size_t limit, FILE *out)
{
    const conditions_list *runs = comparison->study->runs;
    char *summary = comparison_summary(comparison, quote), *left_out = comparison_left_out(comparison);
    fprintf(out, "%s\n\n", summary);
    free(summary);
    VEC_EACH (reason, &comparison->reasons)
        print_item(out, "Why: ", reason_sentence(reason, quote));
    print_obstacles(&comparison->obstacles, comparison->gate, comparison->outcome, out);
    if (left_out)
        print_item(out, "Not compared: ", left_out);
    for (enum figure_kind kind = 0; kind < FIGURE_KIND_COUNT; kind++)
        print_table(comparison, kind, true, limit, out);
    fprintf(out, "\n<details><summary>Notes, and the other figures of %zu run%s against %zu</summary>\n\n",
            runs[BEFORE].count, plural(runs[BEFORE].count), runs[AFTER].count);
    print_notes(&comparison->notes, out);
    for (enum figure_kind kind = 0; kind < FIGURE_KIND_COUNT; kind++)
        print_table(comparison, kind, false, limit, out);
    fputs("\n</details>\n", out);
}

void suite_print_markdown(const struct suite *suite, size_t limit, FILE *out)
{
    static const char *const headings[] = {[OUTCOME_NO_GATE] = "compared",
                                           [OUTCOME_PASSED] = "passed",
                                           [OUTCOME_REGRESSED] = "regressed",
                                           [OUTCOME_NOT_JUDGED] = "not judged"};
    bool are_several = suite->benchmarks.count > 1;
    fprintf(out, "### Performance: %s\n\n", headings[suite->outcome]);
    if (are_several) {
        char *summary = suite_summary(suite, quote);
        fprintf(out, "%s\n\n", summary);
        free(summary);
        print_obstacles(&suite->obstacles, suite->gate, suite->outcome, out);
        print_notes(&suite->notes, out);
    }
    VEC_EACH (benchmark, &suite->benchmarks) {
        char *name = quote(benchmark->name);
        if (are_several)
            fprintf(out, "\n#### %s\n\n", name);
        free(name);
        print_comparison(&benchmark->comparison, limit, out);
    }
}

// An explanation for a terminal.
#include "client/analysis/explain/steps.h"
#include "client/analysis/explain/words.h"
#include "client/model/frame_terms.h"
#include "client/text/layout.h"
#include "client/text/print.h"

enum {
    FINDINGS_SHOWN = 5,
    SPANS_OF_A_FINDING = 10,
    // A tree leaves out the parts that have less than this part of the span.
    TREE_DIVISOR = 50,
    TREE_INDENT = 2,
};

static void print_cause(FILE *out, const struct explanation *explanation, size_t index)
{
    const struct finding *finding = &explanation->findings.items[index];
    char *number = xasprintf("%zu. ", index + 1);
    layout_take_paragraph(out, number, xasprintf("%s: %s", finding->heading, finding->text));
    free(number);
}

static void print_contrast_and_advice(FILE *out, const struct finding *finding)
{
    if (finding->contrast)
        layout_paragraph(out, "   ", finding->contrast);
    if (finding->allocation)
        layout_paragraph(out, "   ", finding->allocation);
    if (finding->advice)
        layout_paragraph(out, "   Try: ", finding->advice);
}

// A command is never wrapped, so that it can be pasted.
static void print_findings(FILE *out, const struct explanation *explanation, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        print_cause(out, explanation, i);
        layout_paragraph(out, "   ", explanation->findings.items[i].evidence);
        print_contrast_and_advice(out, &explanation->findings.items[i]);
        print_line(out, "   $ %s", explanation->findings.items[i].command);
    }
}

static void print_headlines(FILE *out, const struct explanation *explanation)
{
    VEC_EACH (headline, &explanation->headlines)
        layout_paragraph(out, "", *headline);
    if (!explanation_fault_count(explanation))
        layout_paragraph(out, "", remarks_all_clear(explanation));
}

static void add_span_cells(struct table *table, const struct explanation *explanation,
                           const struct slow_span *span)
{
    table_add_cell(table, format_duration(span->wall_ns).text);
    table_add_cell(table, words_time(explanation, span->start_ns).text);
    table_take_cell(table, xasprintf("%u", explanation->profile->timeline.tasks.items[span->task].tid));
    table_take_cell(table, words_span_name(explanation, span));
}

static void add_span_columns(struct table *table)
{
    table_add_column(table, "Wall", ALIGN_RIGHT);
    table_add_column(table, "At", ALIGN_RIGHT);
    table_add_column(table, "Tid", ALIGN_RIGHT);
    table_add_column(table, "Name", ALIGN_LEFT);
}

static void print_spans(FILE *out, const struct explanation *explanation, size_t limit)
{
    fputc('\n', out);
    struct table table = {0};
    add_span_columns(&table);
    table_add_column(&table, "Largest part", ALIGN_LEFT);
    for (size_t i = 0; i < MIN(explanation->spans.count, limit); i++) {
        const struct slow_span *span = &explanation->spans.items[i];
        const struct part *largest = &span->split.parts.items[span->split.first];
        char *words = words_part(explanation, largest, span->task);
        add_span_cells(&table, explanation, span);
        table_take_cell(&table, xasprintf("%s %s", format_duration(largest->ns).text, words));
        free(words);
    }
    table_print(&table, out);
}

void explanation_print(FILE *out, const struct explanation *explanation, size_t limit, bool with_spans)
{
    size_t all = explanation->findings.count;
    size_t shown = MIN(all, limit ? limit : with_spans ? FINDINGS_IN_BRIEF : FINDINGS_SHOWN);
    print_headlines(out, explanation);
    fputs(shown && explanation->headlines.count ? "\n" : "", out);
    if (shown && !explanation_fault_count(explanation))
        fputs("Where the time went:\n", out);
    print_findings(out, explanation, shown);
    uint64_t rest_ns = 0;
    for (size_t i = shown; i < all; i++)
        rest_ns += explanation->findings.items[i].ns;
    if (shown < all)
        fprintf(out, "(%s more, %s in all; --limit 0 shows them)\n", format_count(all - shown).text,
                format_duration(rest_ns).text);
    if (with_spans && explanation->spans.count > 1)
        print_spans(out, explanation, limit ? limit : ALWAYS_EXPLAINED);
    fputs(explanation->notes.count ? "\n" : "", out);
    VEC_EACH (note, &explanation->notes)
        layout_paragraph(out, "", *note);
}

void explanation_print_briefly(FILE *out, const struct explanation *explanation)
{
    if (!explanation_is_news(explanation))
        return;
    fputc('\n', out);
    print_headlines(out, explanation);
    print_findings(out, explanation, MIN(explanation_fault_count(explanation), FINDINGS_IN_BRIEF));
    string_list notes = {0};
    if (explanation->counts[SPAN_FRAME].slow)
        frame_set_add_notes(explanation->frames, explanation->profile, &notes);
    VEC_EACH (note, &notes)
        layout_paragraph(out, "", *note);
    string_list_free(&notes);
}

static void print_branch(FILE *out, uint64_t ns, const struct slow_span *span, int depth, char *text)
{
    char *prefix = xasprintf("%9s %6s  %*s", format_duration(ns).text, format_share(ns, span->wall_ns).text,
                             depth * TREE_INDENT, "");
    layout_take_paragraph(out, prefix, text);
    free(prefix);
}

static void print_tree(FILE *out, const struct explanation *explanation, const struct slow_span *span,
                       uint32_t first, int depth)
{
    uint64_t rest_ns = 0;
    size_t rest = 0, shown = 0;
    SPLIT_EACH (part, &span->split, first) {
        if (part->ns < span->wall_ns / TREE_DIVISOR && (shown || depth) &&
            (rest || part->next_sibling != NOBODY)) {
            rest_ns += part->ns;
            rest++;
            continue;
        }
        shown++;
        print_branch(out, part->ns, span, depth, words_part(explanation, part, span->task));
        if (part->ns >= span->wall_ns / TREE_DIVISOR)
            print_tree(out, explanation, span, part->first_child, depth + 1);
    }
    if (rest)
        print_branch(out, rest_ns, span, depth, xasprintf("%s smaller parts", format_count(rest).text));
}

void explanation_print_split(FILE *out, const struct explanation *explanation, const struct slow_span *span)
{
    char *where = words_span(explanation, span);
    layout_take_paragraph(out, "",
                          xasprintf("The %s of %s, until %s:", format_duration(span->wall_ns).text, where,
                                    words_time(explanation, span->end_ns).text));
    free(where);
    print_tree(out, explanation, span, span->split.first, 0);
}

void explanation_print_finding(FILE *out, const struct explanation *explanation, size_t index)
{
    const struct finding *finding = &explanation->findings.items[index];
    print_cause(out, explanation, index);
    print_contrast_and_advice(out, finding);
    if (finding->type != FINDING_SLOW_SPANS && finding->ns) {
        const struct slow_span whole = {.task = finding_largest_part(finding)->cause.task,
                                        .wall_ns = finding->ns,
                                        .split = finding->split};
        fprintf(out, "\nAll %s of it:\n", format_duration(finding->ns).text);
        print_tree(out, explanation, &whole, whole.split.first, 0);
    }
    if (finding->shares.count > 1) {
        struct table table = {0};
        table_add_column(&table, "Cause", ALIGN_RIGHT);
        add_span_columns(&table);
        for (size_t i = 0; i < MIN(finding->shares.count, SPANS_OF_A_FINDING); i++) {
            table_add_cell(&table, format_duration(finding->shares.items[i].ns).text);
            add_span_cells(&table, explanation, &explanation->spans.items[finding->shares.items[i].span]);
        }
        fputc('\n', out);
        table_print(&table, out);
    }
    if (finding->shares.count > SPANS_OF_A_FINDING)
        fprintf(out, "(%s more; --json has all)\n",
                format_count(finding->shares.count - SPANS_OF_A_FINDING).text);
    fputc('\n', out);
    explanation_print_split(out, explanation, &explanation->spans.items[finding->shares.items[0].span]);
}

#include <math.h>
#include <string.h>

#include "client/analysis/diff/wording.h"

static const char *result_of(const struct change *change, const char *event_unit, bool is_text)
{
    static const char *const results[] = {"noise", "slower", "faster", "untested"};
    const struct figure *figure = change->figure;
    bool is_amount =
        figure->measure == MEASURE_COUNT || strcmp(figure->unit ? figure->unit : event_unit, "bytes") == 0;
    return !is_text                                 ? results[change->kind]
           : change->regression                     ? "REGRESSED"
           : is_amount && change_stands_out(change) ? change->kind == CHANGE_SLOWER ? "more" : "less"
                                                    : results[change->kind];
}

void change_columns(struct cells *out, const void *row)
{
    const struct change *change = row;
    const struct compared *of = out->context;
    const char *unit = of->comparison->study->runs[BEFORE].items[0].unit;
#define AMOUNT(value) SHOWN_AS(value, figure_format(change->figure, unit, value).text)
    COLUMN("name", out->title, UNIT_SUBJECT,
           SHOWN_AS(of->string(change->figure->name), TAKEN(figure_label(change->figure, xstrdup))));
    COLUMN("before", "Before", UNIT_NUMBER, AMOUNT(change->value[BEFORE]));
    COLUMN("after", "After", UNIT_NUMBER, AMOUNT(change->value[AFTER]));
    COLUMN("change", "Change", UNIT_NUMBER,
           SHOWN_AS(change_size(change), change_format_size(change, unit).text));
    FIELD("percent", UNIT_NUMBER,
          100 * change_size(change) / (change->figure->scale > 0 ? change->base : change->value[BEFORE]));
    COLUMN("margin", "+/-", UNIT_NUMBER, AMOUNT(change->margin));
    TEXT_COLUMN("%", UNIT_NUMBER, change_format_ratio(change).text);
    FIELD("p_value", UNIT_NUMBER, change->p_value);
    FIELD("result", UNIT_WORDS, result_of(change, unit, false));
    TEXT_COLUMN("Result", UNIT_FLAG, result_of(change, unit, true));
    FIELD("regression", UNIT_FLAG, change->regression);
    if (of->kind >= FIGURE_JANK) {
        FIELD("measure", UNIT_WORDS, measure_name(change->figure->measure));
        FIELD("unit", UNIT_WORDS, change->figure->unit);
    }
    if (of->kind != FIGURE_FUNCTION)
        return;
    FIELD("library", UNIT_WORDS, of->string(change->figure->library));
    FIELD("steadied_percent", UNIT_NUMBER, KNOWN_IF(change->steadied, 100 * change_growth(change)));
}

static bool is_of_kind(const void *change, const void *context)
{
    return ((const struct change *)change)->figure->kind == ((const struct compared *)context)->kind;
}

void change_tables(struct cells *out, const void *row)
{
    const struct comparison *comparison = row;
    for (struct compared of = *(const struct compared *)out->context; of.kind < FIGURE_KIND_COUNT; of.kind++)
        TABLE(figure_kind_name(of.kind), figure_kind_title(comparison->study, of.kind),
              ROWS(&comparison->changes, change_columns, &of, .where = is_of_kind));
}

static void print_footnote(const struct comparison *comparison, FILE *out)
{
    VEC_EACH (change, &comparison->changes) {
        if (change->steadied) {
            fputc('\n', out);
            layout_paragraph(out, "* ", STEADIED_FOOTNOTE);
            return;
        }
    }
}

void doubts_print(const obstacle_list *obstacles, const string_list *notes, struct gate gate,
                  enum outcome outcome, FILE *out)
{
    VEC_EACH (obstacle, obstacles)
        layout_take_paragraph(out, gate_waives(gate, obstacle->kind) ? "  allowed: " : "  problem: ",
                              obstacle_sentence(obstacle, gate, outcome));
    VEC_EACH (note, notes)
        layout_paragraph(out, "  note: ", *note);
}

void comparison_print(const struct comparison *comparison, size_t limit, FILE *out)
{
    const struct study *study = comparison->study;
    layout_take_paragraph(out, "Before  ", comparison_describe_group(&study->runs[BEFORE]));
    layout_take_paragraph(out, "After   ", comparison_describe_group(&study->runs[AFTER]));
    document_print(change_tables, comparison, &(struct compared){.comparison = comparison},
                   (struct document_page){out, .limit = limit});
    print_footnote(comparison, out);

    fputc('\n', out);
    layout_take_paragraph(out, "Result: ", comparison_summary(comparison, xstrdup));
    VEC_EACH (reason, &comparison->reasons)
        layout_take_paragraph(out, "  why: ", reason_sentence(reason, xstrdup));
    char *left_out = comparison_left_out(comparison);
    if (left_out)
        layout_take_paragraph(out, "  not compared: ", left_out);
    doubts_print(&comparison->obstacles, &comparison->notes, comparison->gate, comparison->outcome, out);
}

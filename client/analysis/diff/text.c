#include <math.h>

#include "client/analysis/diff/wording.h"
#include "client/model/event_terms.h"
#include "client/text/layout.h"

static struct formatted format_value(const struct comparison *comparison, const struct change *change,
                                     const char *sign, double value)
{
    if (isnan(value))
        return (struct formatted){"-"};
    struct profile_event event = {
        .unit = figure_is_sampled(change->figure) ? comparison->study->runs[BEFORE].items[0].unit : "ns"};
    uint64_t rounded = llround(fmin(fabs(value), 0x1p62));
    struct formatted result;
    snprintf(result.text, sizeof result.text, "%.2s%.28s", rounded ? sign : "",
             format_weight(&event, rounded).text);
    return result;
}

static struct formatted format_ratio(const struct change *change)
{
    if (!change->figure->runs[BEFORE].count)
        return (struct formatted){"new"};
    if (!change->figure->runs[AFTER].count)
        return (struct formatted){"gone"};
    struct formatted result = {"-"};
    if (change->value[BEFORE] > 0)
        snprintf(result.text, sizeof result.text, "%+.1f%%%s", 100 * change_growth(change),
                 change->steadied ? "*" : "");
    return result;
}

static void add_row(struct table *table, const struct comparison *comparison, const struct change *change)
{
    double size = change_size(change);
    table_add_cell(table, format_value(comparison, change, "", change->value[BEFORE]).text);
    table_add_cell(table, format_value(comparison, change, "", change->value[AFTER]).text);
    table_add_cell(table, format_value(comparison, change, size < 0 ? "-" : "+", size).text);
    table_add_cell(table, format_value(comparison, change, "", change->margin).text);
    table_add_cell(table, format_ratio(change).text);
    table_add_cell(table, change->regression ? "REGRESSED" : change_kind_name(change->kind));
    table_add_cell(table, change->figure->name);
}

static void print_table(const struct comparison *comparison, enum figure_kind kind, size_t limit, FILE *out)
{
    static const char *const figures[] = {"Before", "After", "Change", "+/-", "%", "Result"};
    const char *const subjects[FIGURE_KIND_COUNT] = {
        "Total", comparison->study->with_callees ? "Function, with what it calls" : "Function",
        "Looper message, mean", "Frame time", "Start-up"};
    size_t count = 0;
    struct table table = {0};
    VEC_EACH (change, &comparison->changes) {
        if (change->figure->kind != kind)
            continue;
        if (count++ == 0) {
            for (size_t i = 0; i < COUNT_OF(figures); i++)
                table_add_column(&table, figures[i], ALIGN_RIGHT);
            table_add_column(&table, subjects[kind], ALIGN_LEFT);
        }
        if (!limit || count <= limit)
            add_row(&table, comparison, change);
    }
    if (!count)
        return;
    fputc('\n', out);
    table_print(&table, out);
    layout_left_out(out, count - layout_rows_shown(count, limit));
}

char *comparison_describe_group(const conditions_list *runs)
{
    const struct conditions *first = &runs->items[0], *last = &runs->items[runs->count - 1];
    char *group = xasprintf("%zu run%s%s%s: %s", runs->count, plural(runs->count),
                            *first->event ? " of " : "", first->event, first->recording);
    if (first == last)
        return group;
    char *several = xasprintf("%s %s %s", group, runs->count > 2 ? "to" : "and", last->recording);
    free(group);
    return several;
}

// A function says more than the total that it is a part of, so the total is named last.
static const struct change *first_to_name(const struct comparison *comparison, bool regression, size_t *count)
{
    const struct change *first = NULL;
    *count = 0;
    VEC_EACH (change, &comparison->changes) {
        if (regression ? !change->regression : change->kind != CHANGE_SLOWER && change->kind != CHANGE_FASTER)
            continue;
        ++*count;
        first = !first || first->figure->kind == FIGURE_TOTAL ? change : first;
    }
    return first;
}

static char *name_change(const struct comparison *comparison, const char *opening, bool regression)
{
    static const char *const prefixes[FIGURE_KIND_COUNT] = {"", "", "message ", "frame time ", "start-up: "};
    size_t count;
    const struct change *change = first_to_name(comparison, regression, &count);
    if (!change)
        return xstrdup("no change stands out from the noise");
    char others[64] = "";
    if (count > 1)
        snprintf(others, sizeof others, "; %zu more figure%s %s", count - 1, plural(count - 1),
                 regression ? "regressed" : "changed");
    if (isnan(change->value[BEFORE]))
        return xasprintf("%s%s%s is new, and takes %s%s", opening, prefixes[change->figure->kind],
                         change->figure->name,
                         format_value(comparison, change, "", change->value[AFTER]).text, others);
    return xasprintf("%s%s%s went from %s to %s (%s)%s", opening, prefixes[change->figure->kind],
                     change->figure->name, format_value(comparison, change, "", change->value[BEFORE]).text,
                     format_value(comparison, change, "", change->value[AFTER]).text,
                     format_ratio(change).text, others);
}

// Says too how much could hide in the noise, if that is more than the limit.
static char *describe_pass(const struct comparison *comparison)
{
    char caveat[128] = "";
    VEC_EACH (change, &comparison->changes) {
        double hidden = (change_size(change) + change->margin) / change->value[BEFORE];
        if (!*caveat && change->figure->headline && hidden > comparison->gate.limit)
            snprintf(caveat, sizeof caveat, ", though the noise could hide %.0f%% more in '%s'",
                     ceil(100 * hidden), change->figure->name);
    }
    return xasprintf("passed: of %zu figure%s tested, none is shown to be over %g%% slower%s",
                     comparison->tested, plural(comparison->tested), 100 * comparison->gate.limit, caveat);
}

char *comparison_summary(const struct comparison *comparison)
{
    switch (comparison->outcome) {
    case OUTCOME_PASSED:
        return describe_pass(comparison);
    case OUTCOME_REGRESSED:
        return name_change(comparison, "REGRESSION: ", true);
    case OUTCOME_NOT_JUDGED:
        return xstrdup("CANNOT JUDGE");
    default:
        return comparison->tested ? name_change(comparison, "", false) : xstrdup("nothing could be tested");
    }
}

static void print_footnote(const struct comparison *comparison, FILE *out)
{
    VEC_EACH (change, &comparison->changes) {
        if (change->steadied) {
            fputc('\n', out);
            layout_paragraph(
                out, "* ",
                "measured against the rest of the same runs, which cancels the machine's varying speed");
            return;
        }
    }
}

void comparison_print(const struct comparison *comparison, size_t limit, FILE *out)
{
    const struct study *study = comparison->study;
    layout_take_paragraph(out, "Before  ", comparison_describe_group(&study->runs[BEFORE]));
    layout_take_paragraph(out, "After   ", comparison_describe_group(&study->runs[AFTER]));
    for (enum figure_kind kind = 0; kind < FIGURE_KIND_COUNT; kind++)
        print_table(comparison, kind, limit, out);

    print_footnote(comparison, out);

    fputc('\n', out);
    layout_take_paragraph(out, "Result: ", comparison_summary(comparison));
    VEC_EACH (obstacle, &comparison->obstacles) {
        bool waived = gate_waives(comparison->gate, obstacle->kind);
        bool may_waive =
            !waived && obstacle->kind < WAIVABLE_OBSTACLES && comparison->outcome == OUTCOME_NOT_JUDGED;
        layout_take_paragraph(out, waived ? "  allowed: " : "  problem: ",
                              may_waive ? xasprintf("%s (--allow %s judges anyway)", obstacle->sentence,
                                                    obstacle_name(obstacle->kind))
                                        : xstrdup(obstacle->sentence));
    }
    VEC_EACH (note, &comparison->notes)
        layout_paragraph(out, "  note: ", *note);
}

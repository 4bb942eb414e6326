#include <math.h>

#include "client/analysis/diff/wording.h"
#include "client/model/event_terms.h"
#include "common/base/text.h"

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

void change_columns(struct cells *out, const void *row)
{
    static const char *const results[] = {"noise", "slower", "faster", "untested"};
    const struct change *change = row;
    const struct compared *of = out->context;
#define AMOUNT(value, sign) SHOWN_AS(value, format_value(of->comparison, change, sign, value).text)
    COLUMN("name", out->title, UNIT_SUBJECT,
           SHOWN_AS(of->string(change->figure->name), change->figure->name));
    COLUMN("before", "Before", UNIT_NUMBER, AMOUNT(change->value[BEFORE], ""));
    COLUMN("after", "After", UNIT_NUMBER, AMOUNT(change->value[AFTER], ""));
    COLUMN("change", "Change", UNIT_NUMBER, AMOUNT(change_size(change), change_size(change) < 0 ? "-" : "+"));
    FIELD("percent", UNIT_NUMBER, 100 * change_size(change) / change->value[BEFORE]);
    COLUMN("margin", "+/-", UNIT_NUMBER, AMOUNT(change->margin, ""));
    TEXT_COLUMN("%", UNIT_NUMBER, format_ratio(change).text);
    FIELD("p_value", UNIT_NUMBER, change->p_value);
    FIELD("result", UNIT_WORDS, results[change->kind]);
    TEXT_COLUMN("Result", UNIT_FLAG, change->regression ? "REGRESSED" : results[change->kind]);
    FIELD("regression", UNIT_FLAG, change->regression);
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
    static const char *const names[FIGURE_KIND_COUNT] = {NULL, "functions", "messages", "frames", "startup"};
    const struct comparison *comparison = row;
    const char *const titles[FIGURE_KIND_COUNT] = {
        "Total", comparison->study->with_callees ? "Function, with what it calls" : "Function",
        "Looper message, mean", "Frame time", "Start-up"};
    for (struct compared of = *(const struct compared *)out->context; of.kind < FIGURE_KIND_COUNT; of.kind++)
        TABLE(names[of.kind], titles[of.kind],
              ROWS(&comparison->changes, change_columns, &of, .where = is_of_kind));
}

char *comparison_describe_group(const conditions_list *runs)
{
    const struct conditions *first = &runs->items[0], *last = &runs->items[runs->count - 1];
    char *group = xasprintf("%zu run%s%s%s: %s", runs->count, plural(runs->count),
                            *first->event ? " of " : "", first->event, first->recording);
    if (first != last)
        text_append(&group, " %s %s", runs->count > 2 ? "to" : "and", last->recording);
    return group;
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
    document_print(change_tables, comparison, &(struct compared){.comparison = comparison},
                   (struct document_page){out, .limit = limit});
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

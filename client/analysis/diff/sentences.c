// A comparison's figures, reasons and result in words.
#include <math.h>
#include <string.h>

#include "client/analysis/diff/wording.h"
#include "client/model/event_terms.h"
#include "common/base/text.h"

static const struct {
    const char *name, *title;
    const char *prefix; // of a figure's name in a sentence
    const char *noun;
} kinds[FIGURE_KIND_COUNT] = {
    [FIGURE_TOTAL] = {NULL, "Total", ""},
    [FIGURE_FUNCTION] = {"functions", "Function", "", "samples"},
    [FIGURE_MESSAGE] = {"messages", "Looper message, mean", "message ", "messages"},
    [FIGURE_FRAMES] = {"frames", "Frame time", "frame time ", "frame times"},
    [FIGURE_STARTUP] = {"startup", "Start-up", "start-up: ", "start-up"},
    [FIGURE_JANK] = {"jank", "Frame timeline", "frames: ", "the frame timeline"},
    [FIGURE_SECTION] = {"sections", "Section", "section ", "sections"},
    [FIGURE_BINDER] = {"binder", "Binder calls", "binder: ", "binder calls"},
    [FIGURE_MEMORY] = {"memory", "Memory", "memory: ", "memory"},
    [FIGURE_MARKS] = {"marks", "Between marks", "the time "},
};

const char *figure_kind_name(enum figure_kind kind)
{
    return kinds[kind].name;
}

const char *figure_kind_title(const struct study *study, enum figure_kind kind)
{
    return kind == FIGURE_FUNCTION && study->with_callees ? "Function, with what it calls"
                                                          : kinds[kind].title;
}

const char *measure_name(enum measure measure)
{
    static const char *const names[] = {NULL, "sum", "median", "p95", "count"};
    return names[measure];
}

char *figure_label(const struct figure *figure, quoter *quote)
{
    char *label = quote(figure->name);
    if (figure->measure)
        text_append(&label, " (%s)", measure_name(figure->measure));
    return label;
}

struct formatted figure_format(const struct figure *figure, const char *event_unit, double value)
{
    struct profile_event event = {.unit = figure->unit ? figure->unit : event_unit};
    uint64_t rounded = isnan(value) ? 0 : llround(fmin(fabs(value), 0x1p62));
    struct formatted result = {"-"};
    if (isnan(value))
        return result;
    if (figure->unit && strcmp(figure->unit, "percent") == 0)
        snprintf(result.text, sizeof result.text, "%.1f%%", value);
    else if (figure->measure == MEASURE_COUNT && fabs(value) < 100 && value != round(value))
        snprintf(result.text, sizeof result.text, "%.1f", value);
    else
        snprintf(result.text, sizeof result.text, "%s%.28s", value < 0 && rounded ? "-" : "",
                 format_weight(&event, rounded).text);
    return result;
}

struct formatted change_format_size(const struct change *change, const char *event_unit)
{
    struct formatted size = figure_format(change->figure, event_unit, change_size(change)), result;
    snprintf(result.text, sizeof result.text, "%s%.30s",
             change_size(change) > 0 && strcmp(size.text, "0") != 0 ? "+" : "", size.text);
    return result;
}

struct formatted change_format_ratio(const struct change *change)
{
    if (!change->figure->runs[BEFORE].count)
        return (struct formatted){"new"};
    if (!change->figure->runs[AFTER].count)
        return (struct formatted){"gone"};
    struct formatted result = {"-"};
    double scale = change->figure->scale;
    if (scale > 0 || change->value[BEFORE] > 0)
        snprintf(result.text, sizeof result.text, "%+.1f%%%s",
                 100 * (scale > 0 ? change_size(change) / scale : change_growth(change)),
                 change->steadied ? "*" : "");
    return result;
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

static void append_part(char **text, const struct changed_part *part, quoter *quote)
{
    const struct activity_name *activity = part->activity;
    char *place = quote(activity->place), *peer = quote(activity->peer);
    bool is_gone = part->ns[AFTER] == 0;
    text_append(text, "%s %s%s%s%s %s", place, is_gone ? "no longer " : "", activity->verb,
                *activity->peer ? " " : "", *activity->peer ? peer : "",
                format_duration(llround(part->ns[is_gone ? BEFORE : AFTER])).text);
    if (!is_gone && part->ns[BEFORE] > 0)
        text_append(text, ", from %s", format_duration(llround(part->ns[BEFORE])).text);
    else if (!is_gone)
        text_append(text, ", new");
    text_append(text, "%s", activity->is_inferred ? " (inferred from samples)" : "");
    free(peer);
    free(place);
}

char *reason_sentence(const struct reason *reason, quoter *quote)
{
    const struct figure *figure = reason->change->figure;
    char *label = figure_label(figure, quote);
    char *text = xasprintf(
        "%s%s %s", figure->kind == FIGURE_STARTUP && figure->headline ? "" : kinds[figure->kind].prefix,
        label, change_format_size(reason->change, NULL).text);
    for (size_t i = 0; i < reason->part_count; i++) {
        text_append(&text, i ? "; " : ": ");
        append_part(&text, &reason->parts[i], quote);
    }
    free(label);
    return text;
}

// A function says more than the total that it is a part of, so the total is named last. A start-up says more
// than its messages and its few frames.
static bool says_more(const struct figure *later, const struct figure *first)
{
    return first->kind == FIGURE_TOTAL || (later->kind == FIGURE_STARTUP && later->headline &&
                                           first->kind != FIGURE_FUNCTION && first->kind != FIGURE_STARTUP);
}

static const struct change *first_to_name(const struct comparison *comparison, bool regression, size_t *count)
{
    const struct change *first = NULL;
    *count = 0;
    VEC_EACH (change, &comparison->changes) {
        if (regression ? !change->regression : !change_stands_out(change))
            continue;
        ++*count;
        first = !first || says_more(change->figure, first->figure) ? change : first;
    }
    return first;
}

static char *name_change(const struct comparison *comparison, const char *opening, bool regression,
                         quoter *quote)
{
    size_t count;
    const struct change *change = first_to_name(comparison, regression, &count);
    if (!change)
        return xstrdup("no change stands out from the noise");
    const struct figure *figure = change->figure;
    const char *unit = comparison->study->runs[BEFORE].items[0].unit;
    struct formatted before = figure_format(figure, unit, change->value[BEFORE]),
                     after = figure_format(figure, unit, change->value[AFTER]);
    char *label = figure_label(figure, quote);
    char *text = xasprintf("%s%s%s ", opening, kinds[figure->kind].prefix, label);
    if (isnan(change->value[BEFORE]))
        text_append(&text, "is new, and takes %s", after.text);
    else
        text_append(&text, "went from %s to %s", before.text, after.text);
    if (!isnan(change->value[BEFORE]) && strcmp(change_format_ratio(change).text, "-") != 0)
        text_append(&text, " (%s)", change_format_ratio(change).text);
    if (count > 1)
        text_append(&text, "; %zu more figure%s %s", count - 1, plural(count - 1),
                    regression ? "regressed" : "changed");
    free(label);
    return text;
}

// Says too how much could hide in the noise, if that is more than the limit.
static char *describe_pass(const struct comparison *comparison, quoter *quote)
{
    char *text = xasprintf("passed: of %zu figure%s tested, none is shown to be over %g%% slower",
                           comparison->tested, plural(comparison->tested), 100 * comparison->gate.limit);
    VEC_EACH (change, &comparison->changes) {
        double hidden = (change_size(change) + change->margin) / change->value[BEFORE];
        if (change->figure->headline && hidden > comparison->gate.limit) {
            char *name = quote(change->figure->name);
            text_append(&text, ", though the noise could hide %.0f%% more in '%s'", ceil(100 * hidden), name);
            free(name);
            break;
        }
    }
    return text;
}

char *comparison_summary(const struct comparison *comparison, quoter *quote)
{
    if (comparison->outcome == OUTCOME_PASSED)
        return describe_pass(comparison, quote);
    if (comparison->outcome == OUTCOME_REGRESSED)
        return name_change(comparison, "REGRESSION: ", true, quote);
    if (comparison->outcome == OUTCOME_NOT_JUDGED)
        return xstrdup("CANNOT JUDGE");
    if (!comparison->reasons.count || !comparison_has_obstacle(comparison, OBSTACLE_FEW_RUNS))
        return comparison->tested ? name_change(comparison, "", false, quote)
                                  : xstrdup("nothing could be tested");
    struct reason first = comparison->reasons.items[0];
    first.part_count = 1;
    char *reason = reason_sentence(&first, quote);
    char *text = xasprintf("seen, but so few runs cannot prove that it would happen again: %s", reason);
    free(reason);
    return text;
}

static size_t count_lone_sections(const struct comparison *comparison)
{
    size_t count = 0;
    VEC_EACH (change, &comparison->changes)
        count +=
            change->figure->is_own && change->figure->measure == MEASURE_SUM && isnan(change_size(change));
    return count;
}

char *comparison_left_out(const struct comparison *comparison)
{
    static const char *const whose[] = {"neither side has", "only the runs before have",
                                        "only the runs after have"};
    const struct study *study = comparison->study;
    char *text = NULL;
    for (size_t sides = COUNT_OF(whose); sides-- > 0;) {
        size_t count = 0;
        for (enum figure_kind kind = 0; kind < FIGURE_KIND_COUNT; kind++) {
            if (!kind_is_left_out(study, kind) ||
                sides != side_has(study, BEFORE, kind) + 2U * side_has(study, AFTER, kind))
                continue;
            if (count++)
                text_append(&text, ", %s", kinds[kind].noun);
            else
                text_append(&text, "%s%s %s", text ? "; " : "", whose[sides], kinds[kind].noun);
        }
    }
    size_t lone = kind_is_left_out(study, FIGURE_SECTION) ? 0 : count_lone_sections(comparison);
    if (lone)
        text_append(&text, "%s%zu of the app's sections %s new or gone", text ? "; " : "", lone,
                    lone == 1 ? "is" : "are");
    return text;
}

char *obstacle_sentence(const struct obstacle *obstacle, struct gate gate, enum outcome outcome)
{
    return !gate_waives(gate, obstacle->kind) && obstacle->kind < WAIVABLE_OBSTACLES &&
                   outcome == OUTCOME_NOT_JUDGED
               ? xasprintf("%s (--allow %s judges anyway)", obstacle->sentence, obstacle_name(obstacle->kind))
               : xstrdup(obstacle->sentence);
}

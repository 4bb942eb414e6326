#include <math.h>

#include "client/analysis/diff/wording.h"

// What is not known is null.
static json_t *number_json(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

static json_t *change_json(const struct change *change, string_maker *string)
{
    const struct figure *figure = change->figure;
    json_t *object = json_pack("{s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:s,s:b}", "name", string(figure->name),
                               "before", number_json(change->value[BEFORE]), "after",
                               number_json(change->value[AFTER]), "change", number_json(change_size(change)),
                               "percent", number_json(100 * change_size(change) / change->value[BEFORE]),
                               "margin", number_json(change->margin), "p_value", number_json(change->p_value),
                               "result", change_kind_name(change->kind), "regression", change->regression);
    if (figure->kind == FIGURE_FUNCTION) {
        json_object_set_new(object, "library", string(figure->library));
        json_object_set_new(object, "steadied_percent",
                            number_json(change->steadied ? 100 * change_growth(change) : NAN));
    }
    return object;
}

static json_t *changes_json(const struct comparison *comparison, enum figure_kind kind, string_maker *string)
{
    json_t *array = json_array();
    VEC_EACH (change, &comparison->changes)
        if (change->figure->kind == kind)
            json_array_append_new(array, change_json(change, string));
    return array;
}

static json_t *sentences_json(const string_list *sentences, string_maker *string)
{
    json_t *array = json_array();
    VEC_EACH (sentence, sentences)
        json_array_append_new(array, string(*sentence));
    return array;
}

static json_t *group_json(const conditions_list *runs, string_maker *string)
{
    json_t *array = json_array();
    VEC_EACH (run, runs)
        json_array_append_new(array, json_pack("{s:o,s:o,s:b,s:o,s:o,s:o,s:o}", "recording",
                                               string(run->recording), "device", string(run->device),
                                               "trusted", !run->verdict.problems.count, "problems",
                                               sentences_json(&run->verdict.problems, string), "notes",
                                               sentences_json(&run->verdict.notes, string), "average_khz",
                                               number_json(run->khz), "celsius", number_json(run->celsius)));
    return array;
}

static json_t *obstacles_json(const struct comparison *comparison, string_maker *string)
{
    json_t *array = json_array();
    VEC_EACH (obstacle, &comparison->obstacles)
        json_array_append_new(array, json_pack("{s:s,s:o,s:b}", "code", obstacle_name(obstacle->kind),
                                               "message", string(obstacle->sentence), "allowed",
                                               gate_waives(comparison->gate, obstacle->kind)));
    return array;
}

json_t *comparison_json(const struct comparison *comparison, string_maker *string)
{
    static const char *const outcomes[] = {[OUTCOME_NO_GATE] = NULL,
                                           [OUTCOME_PASSED] = "passed",
                                           [OUTCOME_REGRESSED] = "regressed",
                                           [OUTCOME_NOT_JUDGED] = "not_judged"};
    static const char *const sections[FIGURE_KIND_COUNT] = {NULL, "functions", "messages", "frames",
                                                            "startup"};
    const struct study *study = comparison->study;
    const struct conditions *first = &study->runs[BEFORE].items[0];
    const struct change *total = comparison_total(comparison);
    char *summary = comparison_summary(comparison);
    json_t *document = json_pack(
        "{s:s?,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:I,s:o}", "outcome", outcomes[comparison->outcome], "summary",
        string(summary), "fail_above_percent", number_json(100 * comparison->gate.limit), "problems",
        obstacles_json(comparison, string), "before", group_json(&study->runs[BEFORE], string), "after",
        group_json(&study->runs[AFTER], string), "event", string(first->event), "unit", string(first->unit),
        "tested", (json_int_t)comparison->tested, "total", total ? change_json(total, string) : json_null());
    free(summary);
    json_object_set_new(document, "notes", sentences_json(&comparison->notes, string));
    for (enum figure_kind kind = FIGURE_FUNCTION; kind < FIGURE_KIND_COUNT; kind++)
        json_object_set_new(document, sections[kind], changes_json(comparison, kind, string));
    return document;
}

#include <math.h>

#include "client/cli/print.h"
#include "client/diff/wording.h"

// What is not known is null.
static json_t *number_json(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

static json_t *change_json(const struct change *change)
{
    const struct figure *figure = change->figure;
    json_t *object = json_pack("{s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:s,s:b}", "name", json_text(figure->name),
                               "before", number_json(change->value[BEFORE]), "after",
                               number_json(change->value[AFTER]), "change", number_json(change_size(change)),
                               "percent", number_json(100 * change_size(change) / change->value[BEFORE]),
                               "margin", number_json(change->margin), "p_value", number_json(change->p_value),
                               "result", change_kind_name(change->kind), "regression", change->regression);
    if (figure->kind == FIGURE_FUNCTION) {
        json_object_set_new(object, "library", json_text(figure->library));
        json_object_set_new(object, "steadied_percent",
                            number_json(change->steadied ? 100 * change_growth(change) : NAN));
    }
    return object;
}

static json_t *changes_json(const struct comparison *comparison, enum figure_kind kind)
{
    json_t *array = json_array();
    VEC_EACH (change, &comparison->changes)
        if (change->figure->kind == kind)
            json_array_append_new(array, change_json(change));
    return array;
}

static json_t *total_json(const struct comparison *comparison)
{
    const struct change *first = comparison->changes.items;
    return first && first->figure->kind == FIGURE_TOTAL ? change_json(first) : json_null();
}

static json_t *group_json(const conditions_list *runs)
{
    json_t *array = json_array();
    VEC_EACH (run, runs)
        json_array_append_new(array, json_pack("{s:o,s:o,s:b,s:o,s:o}", "recording",
                                               json_text(run->recording), "device", json_text(run->device),
                                               "trusted", !run->problem, "average_khz", number_json(run->khz),
                                               "celsius", number_json(run->celsius)));
    return array;
}

static json_t *obstacles_json(const struct comparison *comparison)
{
    json_t *array = json_array();
    VEC_EACH (obstacle, &comparison->obstacles)
        json_array_append_new(array, json_pack("{s:s,s:o,s:b}", "code", obstacle_name(obstacle->kind),
                                               "message", json_text(obstacle->sentence), "allowed",
                                               gate_waives(comparison->gate, obstacle->kind)));
    return array;
}

json_t *comparison_json(const struct comparison *comparison)
{
    static const char *const outcomes[] = {[OUTCOME_NO_GATE] = NULL,
                                           [OUTCOME_PASSED] = "passed",
                                           [OUTCOME_REGRESSED] = "regressed",
                                           [OUTCOME_NOT_JUDGED] = "not_judged"};
    static const char *const sections[FIGURE_KIND_COUNT] = {NULL, "functions", "messages", "frames",
                                                            "startup"};
    const struct study *study = comparison->study;
    const struct conditions *first = &study->runs[BEFORE].items[0];
    char *summary = comparison_summary(comparison);
    json_t *document = json_pack(
        "{s:s?,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:I,s:o}", "outcome", outcomes[comparison->outcome], "summary",
        json_text(summary), "fail_above_percent", number_json(100 * comparison->gate.limit), "problems",
        obstacles_json(comparison), "before", group_json(&study->runs[BEFORE]), "after",
        group_json(&study->runs[AFTER]), "event", json_text(first->event), "unit", json_text(first->unit),
        "tested", (json_int_t)comparison->tested, "total", total_json(comparison));
    free(summary);
    for (enum figure_kind kind = FIGURE_FUNCTION; kind < FIGURE_KIND_COUNT; kind++)
        json_object_set_new(document, sections[kind], changes_json(comparison, kind));
    return document;
}

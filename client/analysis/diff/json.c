#include "client/analysis/diff/wording.h"

static void run_columns(struct cells *out, const void *row)
{
    const struct conditions *run = row;
    const struct compared *of = out->context;
    FIELD("recording", UNIT_SUBJECT, of->string(run->recording));
    FIELD("device", UNIT_WORDS, of->string(run->device));
    FIELD("trusted", UNIT_FLAG, !run->verdict.problems.count);
    FIELD("problems", UNIT_JSON, json_strings(&run->verdict.problems, of->string));
    FIELD("notes", UNIT_JSON, json_strings(&run->verdict.notes, of->string));
    FIELD("average_khz", UNIT_NUMBER, run->khz);
    FIELD("celsius", UNIT_NUMBER, run->celsius);
}

static void obstacle_columns(struct cells *out, const void *row)
{
    const struct obstacle *obstacle = row;
    const struct compared *of = out->context;
    FIELD("code", UNIT_SUBJECT, obstacle_name(obstacle->kind));
    FIELD("message", UNIT_WORDS, of->string(obstacle->sentence));
    FIELD("allowed", UNIT_FLAG, gate_waives(of->comparison->gate, obstacle->kind));
}

static void comparison_fields(struct cells *out, const void *row)
{
    static const char *const outcomes[] = {
        [OUTCOME_PASSED] = "passed", [OUTCOME_REGRESSED] = "regressed", [OUTCOME_NOT_JUDGED] = "not_judged"};
    const struct comparison *comparison = row;
    const struct compared *of = out->context;
    const conditions_list *runs = comparison->study->runs;
    const struct change *total = comparison_total(comparison);
    char *summary = comparison_summary(comparison);
    FIELD("outcome", UNIT_WORDS, outcomes[comparison->outcome]);
    FIELD("summary", UNIT_WORDS, of->string(summary));
    FIELD("fail_above_percent", UNIT_NUMBER, 100 * comparison->gate.limit);
    TABLE("problems", NULL, ROWS(&comparison->obstacles, obstacle_columns));
    TABLE("before", NULL, ROWS(&runs[BEFORE], run_columns));
    TABLE("after", NULL, ROWS(&runs[AFTER], run_columns));
    FIELD("event", UNIT_WORDS, of->string(runs[BEFORE].items[0].event));
    FIELD("unit", UNIT_WORDS, of->string(runs[BEFORE].items[0].unit));
    FIELD("tested", UNIT_COUNT, comparison->tested);
    FIELD("total", UNIT_JSON, KNOWN_IF(total, row_json(change_columns, total, of)));
    FIELD("notes", UNIT_JSON, json_strings(&comparison->notes, of->string));
    change_tables(out, comparison);
    free(summary);
}

json_t *comparison_json(const struct comparison *comparison, string_maker *string)
{
    return row_json(comparison_fields, comparison, &(struct compared){comparison, string, FIGURE_TOTAL});
}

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

void obstacle_columns(struct cells *out, const void *row)
{
    const struct obstacle *obstacle = row;
    const struct compared *of = out->context;
    FIELD("code", UNIT_SUBJECT, obstacle_name(obstacle->kind));
    FIELD("message", UNIT_WORDS, of->string(obstacle->sentence));
    FIELD("allowed", UNIT_FLAG, gate_waives(of->comparison->gate, obstacle->kind));
}

static void part_columns(struct cells *out, const void *row)
{
    const struct changed_part *part = row;
    const struct compared *of = out->context;
    FIELD("place", UNIT_SUBJECT, of->string(part->activity->place));
    FIELD("activity", UNIT_WORDS, part->activity->verb);
    FIELD("peer", UNIT_WORDS, KNOWN_IF(*part->activity->peer, of->string(part->activity->peer)));
    FIELD("inferred", UNIT_FLAG, part->activity->is_inferred);
    FIELD("before", UNIT_NUMBER, part->ns[BEFORE]);
    FIELD("after", UNIT_NUMBER, part->ns[AFTER]);
}

static void reason_columns(struct cells *out, const void *row)
{
    const struct reason *reason = row;
    const struct compared *of = out->context;
    const struct figure *figure = reason->change->figure;
    char *text = reason_sentence(reason, xstrdup);
    FIELD("kind", UNIT_WORDS, figure_kind_name(figure->kind));
    FIELD("name", UNIT_SUBJECT, of->string(figure->name));
    FIELD("measure", UNIT_WORDS, measure_name(figure->measure));
    FIELD("text", UNIT_WORDS, of->string(text));
    TABLE("parts", NULL,
          ((struct rows){reason->parts, reason->part_count, sizeof *reason->parts, .columns = part_columns}));
    free(text);
}

static json_t *left_out_json(const struct study *study)
{
    json_t *kinds = json_array();
    for (enum figure_kind kind = 0; kind < FIGURE_KIND_COUNT; kind++)
        if (kind_is_left_out(study, kind))
            json_array_append_new(kinds, json_pack("{s:s,s:b,s:b}", "kind", figure_kind_name(kind), "before",
                                                   side_has(study, BEFORE, kind), "after",
                                                   side_has(study, AFTER, kind)));
    return kinds;
}

const char *outcome_name(enum outcome outcome)
{
    static const char *const names[] = {
        [OUTCOME_PASSED] = "passed", [OUTCOME_REGRESSED] = "regressed", [OUTCOME_NOT_JUDGED] = "not_judged"};
    return names[outcome];
}

static void comparison_fields(struct cells *out, const void *row)
{
    const struct comparison *comparison = row;
    const struct compared *of = out->context;
    const conditions_list *runs = comparison->study->runs;
    const struct change *total = comparison_total(comparison);
    char *summary = comparison_summary(comparison, xstrdup);
    FIELD("outcome", UNIT_WORDS, outcome_name(comparison->outcome));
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
    TABLE("why", NULL, ROWS(&comparison->reasons, reason_columns));
    FIELD("not_compared", UNIT_JSON, left_out_json(comparison->study));
    change_tables(out, comparison);
    free(summary);
}

json_t *comparison_json(const struct comparison *comparison, string_maker *string)
{
    return row_json(comparison_fields, comparison, &(struct compared){comparison, string, FIGURE_TOTAL});
}

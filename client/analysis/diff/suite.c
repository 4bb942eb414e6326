#include "client/analysis/diff/suite.h"

#include <math.h>

#include "common/base/text.h"

// The share of runs that fail has clearly grown if it has by either. Chance alone passes the second one time
// in twenty.
#define CLEAR_SHARE 0.25
#define CLEAR_STANDARD_ERRORS 1.645

void suite_add_recording(struct suite *suite, enum side side, char *benchmark, const char *recording)
{
    uint32_t id = key_table_intern_text(&suite->names, benchmark);
    free(benchmark);
    if (id == suite->benchmarks.count)
        VEC_PUSH(&suite->benchmarks,
                 (struct benchmark){key_table_text(&suite->names, id), .study = suite->blank});
    char *copy = xstrdup(recording);
    VEC_PUSH(&suite->all_recordings, copy);
    VEC_PUSH(&suite->benchmarks.items[id].recordings[side], copy);
}

// A build that crashes in some runs would otherwise be judged on the rest.
void suite_weigh_failures(struct suite *suite, size_t failed_before, size_t failed_after)
{
    size_t before = failed_before, after = failed_after;
    VEC_EACH (benchmark, &suite->benchmarks) {
        before += benchmark->recordings[BEFORE].count;
        after += benchmark->recordings[AFTER].count;
    }
    double share = (double)(failed_before + failed_after) / (double)(before + after);
    double noise = sqrt(share * (1 - share) * (1 / (double)before + 1 / (double)after));
    double more = (double)failed_after / (double)after - (double)failed_before / (double)before;
    if (failed_after > 1 && (more >= CLEAR_SHARE || more > CLEAR_STANDARD_ERRORS * noise))
        VEC_PUSH(
            &suite->obstacles,
            (struct obstacle){OBSTACLE_MISSING,
                              .sentence = xasprintf("%zu of %zu runs failed after, against %zu of %zu before",
                                                    failed_after, after, failed_before, before)});
}

static bool is_on_both_sides(const struct benchmark *benchmark)
{
    return benchmark->recordings[BEFORE].count && benchmark->recordings[AFTER].count;
}

// Whoever names one benchmark for each side wants those compared, as with and without a baseline profile.
static void pair_lone_benchmarks(struct suite *suite)
{
    struct benchmark *before = suite->benchmarks.items, *after = before + 1;
    if (suite->benchmarks.count != SIDES || before->recordings[AFTER].count ||
        after->recordings[BEFORE].count)
        return;
    if (*before->name && *after->name)
        VEC_PUSH(&suite->notes, xasprintf("the sides are different benchmarks: %s before, and %s after",
                                          before->name, after->name));
    before->name = "";
    before->recordings[AFTER] = after->recordings[AFTER];
    suite->benchmarks.count = 1;
}

// A benchmark that crashed leaves no trace, and has not passed.
static void leave_out(struct suite *suite, struct benchmark *benchmark)
{
    bool is_gone = benchmark->recordings[BEFORE].count;
    char *sentence = xasprintf("%s%s %s only %s", *benchmark->name ? "the benchmark " : "",
                               *benchmark->name ? benchmark->name : "recordings of no benchmark",
                               *benchmark->name ? "has runs" : "are there", is_gone ? "before" : "after");
    if (is_gone)
        VEC_PUSH(&suite->obstacles, (struct obstacle){OBSTACLE_MISSING, .sentence = sentence});
    else
        VEC_PUSH(&suite->notes, sentence);
    VEC_FREE(&benchmark->recordings[!is_gone]);
}

bool suite_match(struct suite *suite, struct error *error)
{
    pair_lone_benchmarks(suite);
    size_t kept = 0;
    VEC_EACH (benchmark, &suite->benchmarks) {
        if (is_on_both_sides(benchmark))
            suite->benchmarks.items[kept++] = *benchmark;
        else
            leave_out(suite, benchmark);
    }
    suite->benchmarks.count = kept;
    return kept || FAIL(error, ERROR_NOT_FOUND, "the two sides have no benchmark in common: %s",
                        suite->obstacles.items[suite->obstacles.count - 1].sentence);
}

static int rank_of(const struct comparison *comparison)
{
    return comparison->outcome == OUTCOME_REGRESSED    ? 3
           : comparison->outcome == OUTCOME_NOT_JUDGED ? 2
                                                       : comparison->reasons.count > 0;
}

const struct benchmark *suite_worst(const struct suite *suite)
{
    const struct benchmark *worst = suite->benchmarks.items;
    VEC_EACH (benchmark, &suite->benchmarks)
        worst = rank_of(&benchmark->comparison) > rank_of(&worst->comparison) ? benchmark : worst;
    return worst;
}

static void hand_doubts_over(struct suite *suite, struct comparison *comparison)
{
    VEC_EACH (obstacle, &suite->obstacles)
        VEC_PUSH(&comparison->obstacles, *obstacle);
    VEC_EACH (note, &comparison->notes)
        VEC_PUSH(&suite->notes, *note);
    VEC_FREE(&comparison->notes);
    comparison->notes = suite->notes;
    comparison->outcome = suite->outcome;
    suite->notes = (string_list){0};
    VEC_FREE(&suite->obstacles);
}

void suite_judge(struct suite *suite)
{
    suite->gate.others = suite->benchmarks.count - 1;
    VEC_EACH (benchmark, &suite->benchmarks) {
        study_finish(&benchmark->study);
        benchmark->comparison = comparison_make(&benchmark->study, suite->gate);
    }
    suite->outcome = suite_worst(suite)->comparison.outcome;
    if (suite->outcome == OUTCOME_PASSED && suite->obstacles.count &&
        !gate_waives(suite->gate, OBSTACLE_MISSING))
        suite->outcome = OUTCOME_NOT_JUDGED;
    if (suite->benchmarks.count == 1)
        hand_doubts_over(suite, &suite->benchmarks.items->comparison);
}

char *suite_summary(const struct suite *suite, quoter *quote)
{
    size_t all = suite->benchmarks.count;
    if (all == 1)
        return comparison_summary(&suite->benchmarks.items->comparison, quote);
    if (suite->outcome == OUTCOME_NO_GATE || suite->outcome == OUTCOME_PASSED)
        return xasprintf(suite->outcome == OUTCOME_PASSED ? "passed: all %zu benchmarks"
                                                          : "%zu benchmarks were compared",
                         all);
    char *text = xstrdup(suite->outcome == OUTCOME_REGRESSED ? "REGRESSION" : "CANNOT JUDGE");
    size_t count = 0;
    VEC_EACH (benchmark, &suite->benchmarks) {
        if (benchmark->comparison.outcome != suite->outcome)
            continue;
        char *name = quote(benchmark->name);
        text_append(&text, "%s%s", count++ ? ", " : ": ", name);
        free(name);
    }
    if (count)
        text_append(&text, " (%zu of %zu benchmarks)", count, all);
    return text;
}

void suite_print(const struct suite *suite, size_t limit, FILE *out)
{
    bool are_several = suite->benchmarks.count > 1;
    VEC_EACH (benchmark, &suite->benchmarks) {
        if (are_several)
            layout_paragraph(out, "Benchmark  ", benchmark->name);
        comparison_print(&benchmark->comparison, limit, out);
        fputs(are_several ? "\n" : "", out);
    }
    if (!are_several)
        return;
    layout_take_paragraph(out, "In all: ", suite_summary(suite, xstrdup));
    doubts_print(&suite->obstacles, &suite->notes, suite->gate, suite->outcome, out);
}

static json_t *benchmark_json(const struct benchmark *benchmark)
{
    json_t *document = comparison_json(&benchmark->comparison, json_text);
    set_known_text(document, "benchmark", benchmark->name);
    return document;
}

static void suite_fields(struct cells *out, const void *row)
{
    const struct suite *suite = row;
    json_t *benchmarks = json_array();
    VEC_EACH (benchmark, &suite->benchmarks)
        json_array_append_new(benchmarks, benchmark_json(benchmark));
    FIELD("outcome", UNIT_WORDS, outcome_name(suite->outcome));
    FIELD("summary", UNIT_WORDS, TAKEN(suite_summary(suite, xstrdup)));
    FIELD("fail_above_percent", UNIT_NUMBER, 100 * suite->gate.limit);
    TABLE("problems", NULL, ROWS(&suite->obstacles, obstacle_columns));
    FIELD("notes", UNIT_JSON, json_texts(&suite->notes));
    FIELD("benchmarks", UNIT_JSON, benchmarks);
}

json_t *suite_json(const struct suite *suite)
{
    const struct benchmark *first = suite->benchmarks.items;
    return suite->benchmarks.count == 1
               ? benchmark_json(first)
               : row_json(suite_fields, suite, &(struct compared){&first->comparison, .string = json_text});
}

void suite_free(struct suite *suite)
{
    VEC_EACH (benchmark, &suite->benchmarks) {
        comparison_free(&benchmark->comparison);
        study_free(&benchmark->study);
        VEC_FREE(&benchmark->recordings[BEFORE]);
        VEC_FREE(&benchmark->recordings[AFTER]);
    }
    VEC_EACH (obstacle, &suite->obstacles)
        free(obstacle->sentence);
    VEC_FREE(&suite->obstacles);
    VEC_FREE(&suite->benchmarks);
    string_list_free(&suite->notes);
    string_list_free(&suite->all_recordings);
    key_table_free(&suite->names);
}

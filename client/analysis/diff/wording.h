// A comparison for people and for programs.
#pragma once

#include "client/analysis/diff/comparison.h"
#include "client/text/columns.h"

// The obstacles and the notes, a line each.
void doubts_print(const obstacle_list *obstacles, const string_list *notes, struct gate gate,
                  enum outcome outcome, FILE *out);

// Each table has at most `limit` rows, or all with 0.
void comparison_print(const struct comparison *comparison, size_t limit, FILE *out);

// Makes what a recording said fit for the text around it. The caller frees the result.
typedef char *quoter(const char *text);

// The caller frees each of these sentences.

// The result.
char *comparison_summary(const struct comparison *comparison, quoter *quote);

// "start-up +2.60 s: ImageLoader.init sleeps 1.20 s, new".
char *reason_sentence(const struct reason *reason, quoter *quote);

// What was not compared, or NULL.
char *comparison_left_out(const struct comparison *comparison);

// With what would judge despite it, if that is of use.
char *obstacle_sentence(const struct obstacle *obstacle, struct gate gate, enum outcome outcome);

// Its name and its measure: "loadFeed (median)".
char *figure_label(const struct figure *figure, quoter *quote);

// `event_unit` is for a figure of samples.
struct formatted figure_format(const struct figure *figure, const char *event_unit, double value);

// As JSON has them. The total has none, and nor has MEASURE_ITSELF.
const char *figure_kind_name(enum figure_kind kind);
const char *measure_name(enum measure measure);

// Of its table.
const char *figure_kind_title(const struct study *study, enum figure_kind kind);

// Whether any run of that side has, or could have had, a figure of that kind.
static inline bool side_has(const struct study *study, enum side side, enum figure_kind kind)
{
    return study_count_recorded(study, side, kind);
}

// Whether its kind is one that a recording has or lacks, and not both sides have it.
static inline bool kind_is_left_out(const struct study *study, enum figure_kind kind)
{
    return kind != FIGURE_TOTAL && kind != FIGURE_MARKS &&
           !(side_has(study, BEFORE, kind) && side_has(study, AFTER, kind));
}

// What the * after a ratio means.
#define STEADIED_FOOTNOTE \
    "measured against the rest of the same runs, which cancels the machine's varying speed"

// "+9.7%", "new" or "gone".
struct formatted change_format_ratio(const struct change *change);

// With its sign.
struct formatted change_format_size(const struct change *change, const char *event_unit);

// "8 runs of cpu-clock: a to b". The caller frees it.
char *comparison_describe_group(const conditions_list *runs);

// Makes a JSON string of what a recording said.
typedef json_t *string_maker(const char *text);

// NULL without a gate.
const char *outcome_name(enum outcome outcome);

json_t *comparison_json(const struct comparison *comparison, string_maker *string);

// The context of the columns below.
struct compared {
    const struct comparison *comparison;
    string_maker *string;  // for JSON
    enum figure_kind kind; // of the table that is being written
};

// Of a struct obstacle.
table_columns obstacle_columns;

// Of a struct change, and a document with a table of them for each kind of figure.
table_columns change_columns, change_tables;

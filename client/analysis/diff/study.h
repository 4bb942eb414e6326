// Two groups of runs, each cut down to the figures that can be compared. A recording is added and can then be
// freed, so memory does not grow with the number of runs' samples.
#pragma once

#include "client/analysis/diff/conditions.h"
#include "client/analysis/diff/statistics.h"
#include "client/analysis/explain/explain.h"
#include "client/analysis/path_tree.h"

enum side {
    BEFORE,
    AFTER,
    SIDES,
};

enum figure_kind {
    FIGURE_TOTAL,
    FIGURE_FUNCTION,
    FIGURE_MESSAGE,
    FIGURE_FRAMES,
    FIGURE_STARTUP,
    FIGURE_JANK, // the frame timeline's judgement
    FIGURE_SECTION,
    FIGURE_BINDER,
    FIGURE_MEMORY,
    FIGURE_MARKS,
    FIGURE_KIND_COUNT,
};

// What is said of something that happens many times in a run.
enum measure {
    MEASURE_ITSELF,
    MEASURE_SUM,
    MEASURE_MEDIAN,
    MEASURE_P95,
    MEASURE_COUNT,
};

// Figures of different recordings are the same if their kinds, names and measures are. A library's path is no
// part of that, since it differs from build to build.
struct figure {
    enum figure_kind kind;
    const char *name;
    enum measure measure;
    const char *unit;    // NULL for the event's
    const char *library; // of a function; otherwise empty
    bool is_own;         // a section that the app traced, and not the platform
    bool is_systems;     // frames of System UI or the like, in a recording that is about an app
    bool is_bystanders;  // frames of an app that, in every run, only drew beside that one
    // Places of other figures, or its own.
    uint32_t sum;                  // of what it measures
    uint32_t whole;                // that the gate's limit is a share of
    uint32_t split;                // whose parts say why it changed
    double scale;                  // if not 0, the limit is a share of this
    size_t unfinished_runs[SIDES]; // in which it began, and never ended
    double split_spans[SIDES];     // how many its parts add up
    bool is_unsampled;             // it is no function, but what the kernel counted beyond them
    bool headline;                 // it stands for its whole kind, as the median does for frames
    // One for each run that has it.
    VEC(struct run_observation {
        size_t run;
        struct observation observation;
    })
    runs[SIDES];
    double spent[SIDES]; // on it in all runs together
};

// A place in the program, and what a thread did there.
struct activity_name {
    const char *place, *verb;
    const char *peer; // that follows the verb, or empty
    bool is_inferred;
};

// Time in a scope is in the split of its figure, and in those of the scopes around it. So it is stored once,
// however deeply sections nest.
struct study_scope {
    uint32_t outer; // an earlier one, or NOBODY
    uint32_t figure;
};

// In all runs together.
struct study_part {
    uint32_t scope, activity;
    double ns[SIDES];
};

// Set the first four, and leave the rest zeroed.
struct study {
    bool with_callees; // a function's figure is its total, rather than its self
    bool with_paths, with_splits;
    const char *marks; // a name for the time that is selected, if marks begin and end it; or NULL

    conditions_list runs[SIDES];
    VEC(unsigned) recorded[SIDES]; // for each run, a bit for each kind of figure that its sources could give
    string_list notes;             // of the groups as a whole
    VEC(struct figure) figures;
    VEC(struct study_scope) scopes;
    VEC(struct study_part) parts;
    VEC(struct activity_name) activities;
    struct path_tree tree;           // its keys are names
    VEC(double) path_weights[SIDES]; // each path's own, in all runs together; 0 past the end
    struct key_table names, activity_ids;
    struct id_table figure_ids, scope_ids, part_ids;
    struct id_table target_processes, frame_kinds; // the first that were met: by side, and by process
    bool has_frames_from[2];                       // slices, and the frame timeline
    const char *app;                               // that was last chosen from a whole system, or NULL
    bool has_several_apps;
    struct key_table map_ids;      // of R8's mappings, in runs whose names were not restored
    VEC(unsigned) sides_of_map_id; // a bit for each
};

// The arguments are as for conditions_of.
void study_add_run(struct study *study, enum side side, const struct profile *profile, uint32_t event,
                   event_set judged);

// Adds a run without its samples and its conditions, for figures that are only to be listed. Returns the type
// of the start-up that it is about.
enum startup_type study_add_timeline(struct study *study, enum side side, const struct profile *profile);

// For a run that still has R8's names.
void study_add_map_ids(struct study *study, enum side side, const struct profile *profile);

// Call it once all runs have been added.
void study_finish(struct study *study);

// The figure of that kind, name and measure, which is added if it is new. That moves the others.
struct figure *study_figure(struct study *study, enum figure_kind kind, const char *name,
                            enum measure measure);

// Adds the last run's observation of a figure, and the time that is behind it.
struct figure *study_observe(struct study *study, enum side side, struct figure *figure,
                             struct observation observation, double spent);

static inline uint32_t study_place(const struct study *study, const struct figure *figure)
{
    return figure - study->figures.items;
}

static inline bool study_recorded(const struct study *study, enum side side, size_t run,
                                  enum figure_kind kind)
{
    return study->recorded[side].items[run] >> kind & 1;
}

// How many of a side's runs could have given a figure of that kind.
size_t study_count_recorded(const struct study *study, enum side side, enum figure_kind kind);

// Whether a run that lacks the figure counts as 0. One without a sample of a function spent no time in it,
// and so with any sum or count whose source it recorded. One without a message says nothing of its length.
bool study_counts_as_zero(const struct study *study, const struct figure *figure, enum side side, size_t run);

// The same for all the runs that recorded its source, of a figure that is not sampled.
bool figure_may_be_zero(const struct figure *figure, enum side side);

// A copy of what one side observed, with those zeros, in the order of its runs. The caller frees it.
struct observation *study_observations(const struct study *study, const struct figure *figure, enum side side,
                                       size_t *count);

static inline bool figure_is_sampled(const struct figure *figure)
{
    return figure->kind == FIGURE_TOTAL || figure->kind == FIGURE_FUNCTION;
}

static inline bool figure_adds_up(const struct figure *figure)
{
    return figure->measure == MEASURE_SUM || figure->measure == MEASURE_COUNT;
}

void study_free(struct study *study);

// Two groups of runs, each cut down to the figures that can be compared. A recording is added and can then be
// freed, so memory does not grow with the number of runs' samples.
#pragma once

#include "client/analysis/diff/conditions.h"
#include "client/analysis/diff/statistics.h"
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
    FIGURE_KIND_COUNT,
};

// Figures of different recordings are the same if their kinds and names are. A library's path is no part of
// that, since it differs from build to build.
struct figure {
    enum figure_kind kind;
    const char *name;
    const char *library; // of a function; otherwise empty
    bool is_unsampled;   // it is no function, but what the kernel counted beyond them
    bool headline;       // it stands for its whole kind, as the median does for frames
    // One for each run that has it.
    VEC(struct run_observation {
        size_t run;
        struct observation observation;
    })
    runs[SIDES];
    double spent[SIDES]; // on it in all runs together
};

// Set the first two, and leave the rest zeroed.
struct study {
    bool with_callees; // a function's figure is its total, rather than its self
    bool with_paths;

    conditions_list runs[SIDES];
    string_list notes; // of the groups as a whole
    VEC(struct figure) figures;
    struct path_tree tree;           // its keys are names
    VEC(double) path_weights[SIDES]; // each path's own, in all runs together; 0 past the end
    struct key_table names;
    struct id_table figure_ids;
    struct id_table target_processes, frame_kinds; // the first that were met: by side, and by process
    bool has_frames_from[2];                       // slices, and the frame timeline
};

// The arguments are as for conditions_of.
void study_add_run(struct study *study, enum side side, const struct profile *profile, uint32_t event,
                   event_set judged);

// Call it once all runs have been added. If each has the kernel's count, it adds what no sample shows to the
// totals, and as a function.
void study_finish(struct study *study);

// The parts of study_add_run. The first takes the event's total, each function's part of it, and the call
// paths; the second, looper messages and frames; the third, start-ups.
void measure_samples(struct study *study, enum side side, const struct profile *profile, uint32_t event);
void measure_spans(struct study *study, enum side side, const struct profile *profile);
void measure_startups(struct study *study, enum side side, const struct profile *profile);

// For those: adds the run's observation of a figure, and the time that is behind it.
struct figure *study_observe(struct study *study, enum side side, enum figure_kind kind, const char *name,
                             struct observation observation, double spent);

// The figure of that kind and name, which is added if it is new.
struct figure *study_figure(struct study *study, enum figure_kind kind, const char *name);

// A copy of what one side observed, in the order of its runs, which the caller frees. A run without a sample
// of a function spent no time in it. One without a message says nothing of its length, and is left out.
struct observation *study_observations(const struct study *study, const struct figure *figure, enum side side,
                                       size_t *count);

static inline bool figure_is_sampled(const struct figure *figure)
{
    return figure->kind == FIGURE_TOTAL || figure->kind == FIGURE_FUNCTION;
}

void study_free(struct study *study);

// The steps by which a run is added to a study. Each kind of figure has a file.
#pragma once

#include "client/analysis/diff/study.h"
#include "client/analysis/explain/splitter.h"

struct measuring {
    struct study *study;
    enum side side;
    const struct profile *profile;
    struct explanation *explanation; // only prepared
    struct split scratch;
    struct key_table causes;
    id_list activities; // by cause
};

// The event's total, each function's part of it, and the call paths.
void measure_samples(struct study *study, enum side side, const struct profile *profile, uint32_t event);

// After the last run. If each has the kernel's count, it adds what no sample shows to the totals, and as a
// function.
void measure_unsampled(struct study *study);

void measure_messages(const struct measuring *run);
void measure_frames(struct measuring *run);
void measure_startups(struct measuring *run);

// These three are of the threads that `explain` examines.
void measure_sections(struct measuring *run);
void measure_calls(const struct measuring *run);
void measure_memory(const struct measuring *run);

// ---- Observing ----

// Says that the run's sources could give that kind of figure, even if it has none.
void measure_has_source(const struct measuring *run, enum figure_kind kind);

// Of something that takes that long once in a run.
struct figure *measure_time(const struct measuring *run, enum figure_kind kind, const char *name,
                            struct observation observation);

// `zero` has been added to each of the values, of which there must be some.
struct observation measure_percentile(const durations *sorted, unsigned percent, uint64_t zero);

// Of something that happens many times: the sum, the median, the p95 and the count. It sorts `walls`, of
// which there must be some, and returns the place of the sum's figure, which the other three follow.
uint32_t measure_repeated(const struct measuring *run, enum figure_kind kind, const char *name,
                          durations *walls, uint64_t sum_ns);

// The same four figures, without observing them.
uint32_t measure_add_repeated(struct study *study, enum figure_kind kind, const char *name);

enum {
    REPEATED_MEASURES = MEASURE_COUNT - MEASURE_SUM + 1
};

// ---- Splitting ----

// Adds one span to a figure's split.
void measure_split(struct measuring *run, const interval_list *intervals, uint32_t figure);

// Calls `visit` for each stretch of the interval.
void measure_walk(struct measuring *run, struct interval interval,
                  void (*visit)(void *context, const struct stretch *stretch), void *context);

// The study's name for a cause, which is the same in every run.
uint32_t measure_activity(struct measuring *run, const struct cause *cause);

// The same for the time between a frame's drawing and its end.
uint32_t measure_gpu_activity(const struct measuring *run);

// `outer` is a scope, or NOBODY.
uint32_t measure_scope(const struct measuring *run, uint32_t outer, uint32_t figure);

void measure_add_part(const struct measuring *run, uint32_t scope, uint32_t activity, uint64_t ns);

void measure_end_splits(struct measuring *run);

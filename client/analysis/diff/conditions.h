// What a run was recorded on and how, and whether runs are alike enough that a change is the program's.
#pragma once

#include "client/analysis/system_launches.h"
#include "client/analysis/verdict.h"

struct conditions {
    char *recording, *device, *event, *unit, *sampling;
    char *boot_id;                            // or empty
    uint64_t booted_unix_ns, started_unix_ns; // or 0
    struct verdict verdict;
    uint64_t set_length_ns; // of the part compared, if --duration stopped it; else 0
    uint32_t frequency;     // or else the period; as the event has them
    uint64_t period;
    bool kernel;
    const char *cut_short_by; // what ended it while its target had more to do; or NULL
    bool was_kept_busy;       // --duration ended its command, which had used a CPU most of the time
    bool is_counted;          // these three are as the event has them, for the samples that are compared
    double unsampled, undecided;
    double khz, celsius;            // of the average CPU and of the hottest zone; NAN if not recorded
    enum startup_type startup_type; // of the start-up that the run is about
    // As struct run_control has them.
    char *start, *compile, *compilation, *drive;
    uint32_t warm_up;
};

typedef VEC(struct conditions) conditions_list;

// Why a comparison cannot be judged.
enum obstacle_kind {
    OBSTACLE_UNTRUSTED,
    OBSTACLE_DEVICE,
    OBSTACLE_SAMPLING,
    OBSTACLE_DURATION,
    OBSTACLE_FREQUENCY,
    OBSTACLE_TEMPERATURE,
    OBSTACLE_MISSING,
    OBSTACLE_CUT_SHORT,
    OBSTACLE_START_TYPE,
    OBSTACLE_COMPILATION,
    // These cannot be waived.
    OBSTACLE_EVENT,
    OBSTACLE_FEW_RUNS,
    OBSTACLE_NO_FIGURES,
    OBSTACLE_NOISE,
    OBSTACLE_KIND_COUNT,
    WAIVABLE_OBSTACLES = OBSTACLE_EVENT,
};

struct obstacle {
    enum obstacle_kind kind;
    char *sentence;
    bool spares_total; // that figure can still show a regression
};

typedef VEC(struct obstacle) obstacle_list;

// As --allow and JSON have it.
const char *obstacle_name(enum obstacle_kind kind);

// `event` is the one that is compared, and `judged` those whose doubts count.
struct conditions conditions_of(const struct profile *profile, uint32_t event, event_set judged);

// Adds at most one obstacle of each kind. Neither group may be empty. `has_spans` says whether they share
// messages, frames or a start-up.
void conditions_compare(const conditions_list *before, const conditions_list *after, bool has_spans,
                        obstacle_list *obstacles);

void conditions_free(struct conditions *conditions);

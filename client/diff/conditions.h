// What a run was recorded on and how, and whether runs are alike enough that a change is the program's.
#pragma once

#include "client/profile/profile.h"

struct conditions {
    char *recording, *device, *event, *unit, *sampling;
    char *boot_id;                            // or empty
    uint64_t booted_unix_ns, started_unix_ns; // or 0
    char *problem;                            // the first reason not to trust it, or NULL
    uint64_t set_length_ns;                   // of the part compared, if --duration stopped it; else 0
    double khz, celsius; // of the average CPU and of the hottest zone; NAN if not recorded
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
};

typedef VEC(struct obstacle) obstacle_list;

// As --allow and JSON have it.
const char *obstacle_name(enum obstacle_kind kind);

struct conditions conditions_of(const struct profile *profile, uint32_t event);

// Adds at most one obstacle of each kind. Neither group may be empty.
void conditions_compare(const conditions_list *before, const conditions_list *after,
                        obstacle_list *obstacles);

void conditions_free(struct conditions *conditions);

// Which app a recording is about. One of the whole system has dozens that draw or trace, and a person cares
// for one of them.
#pragma once

#include "client/model/profile.h"

// From the weakest.
enum app_reason {
    APP_IS_SYSTEMS,   // System UI, a service or a daemon
    APP_IS_IDLE_HOME, // the home screen, which animates whenever an app opens or closes
    APP_DREW,
    APP_TRACED_SECTIONS, // as strong as the one before, so the weight decides
    APP_WAS_LAUNCHED,
    APP_IS_TARGET,
};

struct app_rank {
    uint32_t pid, task; // the second is its main thread, if that is known
    enum app_reason reason;
    uint64_t frames, sections; // weights
    bool took_input, has_runtime;
};
typedef VEC(struct app_rank) app_rank_list;

struct frame_set;

// The selected processes that have frames, sections or a launch, the likeliest first. Only the set's list is
// read.
app_rank_list app_ranks_find(const struct profile *profile, const struct frame_set *frames);

// Whether `other` only drew, beside an app that was the target, was launched or took input. An app that comes
// first by its weight alone may be the wrong one, and has no bystanders.
bool app_rank_is_bystander(const struct profile *profile, const struct app_rank *app,
                           const struct app_rank *other);

// As JSON has it, and as it follows "because".
const char *app_reason_name(enum app_reason reason);
const char *app_reason_words(enum app_reason reason);

// The steps that apps take as they start, indexed by time: ActivityThread's slices, frames, and calls of
// reportFullyDrawn. It also tells which process a launch went to, since system_server names only the package.
#pragma once

#include "client/analysis/system_launches.h"
#include "client/model/frames.h"

enum app_step_kind {
    STEP_BIND,
    STEP_CREATE,
    STEP_RESUME,
    STEP_PAUSE,
    STEP_KIND_COUNT,
};

struct app_step {
    uint64_t start_ns, end_ns;
    uint32_t task;
    enum app_step_kind kind;
};
typedef VEC(struct app_step) app_step_list;

struct app_steps;

// The profile must outlive the result. With neither launches nor steps, frames are not looked for.
struct app_steps *app_steps_find(const struct profile *profile, bool has_launches);

// The name of its slice.
const char *app_step_name(enum app_step_kind kind);

// Those of a main thread, in order.
const app_step_list *app_steps_of(const struct app_steps *steps, uint32_t task);

// The first that starts in the range, or NULL.
const struct app_step *app_steps_first(const struct app_steps *steps, uint32_t task, enum app_step_kind kind,
                                       uint64_t from_ns, uint64_t to_ns);

// The main thread that the launch's activity ran on, or NOBODY.
uint32_t app_steps_launched_thread(const struct app_steps *steps, const struct system_launch *launch);

// The first frame of the task's process that starts then or later, or NULL.
const struct drawn_frame *app_steps_frame_after(const struct app_steps *steps, uint32_t task,
                                                uint64_t time_ns);

// The same, or the one that the UI thread is still working on then.
const struct drawn_frame *app_steps_frame_showing(const struct app_steps *steps, uint32_t task,
                                                  uint64_t time_ns);

// When the app next called reportFullyDrawn, by its own slice or else by system_server's. NEVER_NS if it did
// not. `task` may be NOBODY.
uint64_t app_steps_next_report(const struct app_steps *steps, uint32_t task, const char *package,
                               uint64_t time_ns);

void app_steps_free(struct app_steps *steps);

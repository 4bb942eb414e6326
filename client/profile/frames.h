// The frames that the selected threads drew, and how many took longer than they should. A frame over its
// budget is likely to have been shown late, but only SurfaceFlinger knows whether it was.
#pragma once

#include "client/profile/profile.h"

enum frame_kind {
    FRAME_CHOREOGRAPHER, // a main thread's Choreographer#doFrame, with its DrawFrame if it has one
    FRAME_SWAP,          // from one buffer swap to the next, on a thread that draws by itself
    FRAME_SLICE,         // a slice that the user named
};

struct drawn_frame {
    uint64_t start_ns, end_ns;
    uint64_t ui_ns;     // the part on `task`
    uint64_t ui_cpu_ns; // of that, on a CPU
    bool ui_cpu_known;  // false unless the thread's state is known throughout
    uint64_t budget_ns;
    uint32_t task;
    uint32_t render_task; // NOBODY if it has no DrawFrame
    uint64_t render_start_ns, render_end_ns;
    enum frame_kind kind;
};

enum budget_origin {
    BUDGET_GIVEN,
    BUDGET_FROM_VSYNC,
    BUDGET_ASSUMED, // 60 Hz
};

// Whole frames that start in the filter's time range.
struct frame_set {
    VEC(struct drawn_frame) list; // in order of start
    uint64_t budget_ns;           // the usual one: each frame has its own
    enum budget_origin budget_origin;
    uint64_t p50_ns, p90_ns, p99_ns, max_ns;
    size_t over_budget;
    // Long times between two swaps in which the process had nothing to do. They are not frames.
    size_t pauses;
    uint64_t paused_ns;
};

struct frame_set frame_set_find(const struct profile *profile, struct frame_options options);

// Works out the percentiles and the count over budget of a set that has only its list.
void frame_set_sum_up(struct frame_set *frames);

static inline uint64_t frame_wall_ns(const struct drawn_frame *frame)
{
    return frame->end_ns - frame->start_ns;
}

static inline bool frame_is_over_budget(const struct drawn_frame *frame)
{
    return frame_wall_ns(frame) > frame->budget_ns;
}

// Whether a slice has this name, alone or with more after a space, as in "Choreographer#doFrame 1234".
bool slice_is_named(const struct slice *slice, const char *name);

void frame_set_free(struct frame_set *frames);

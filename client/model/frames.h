// The frames that the selected threads drew, and how many took longer than they should. A frame over its
// budget is likely to have been shown late, but only SurfaceFlinger knows whether it was.
#pragma once

#include "client/model/frame_budget.h"
#include "client/model/frame_slices.h"
#include "client/model/profile.h"

enum frame_kind {
    FRAME_CHOREOGRAPHER, // a Choreographer#doFrame that drew, with its DrawFrame if it has one
    FRAME_SWAP,          // from one buffer swap to the next, on a thread that draws by itself
    FRAME_SLICE,         // a slice that the user named
};

struct drawn_frame {
    uint64_t start_ns, end_ns;
    uint64_t ui_ns;     // the part on `task`
    uint64_t ui_cpu_ns; // of that, on a CPU
    bool ui_cpu_known;  // false unless the thread's state is known throughout
    uint64_t budget_ns;
    uint32_t task, slice; // the second is among the task's, and NOBODY for a swap
    uint32_t render_task; // NOBODY if it has no DrawFrame
    uint64_t render_start_ns, render_end_ns;
    enum frame_kind kind;
    uint32_t group;
    bool took_input;
    bool inferred; // nothing that would show whether it drew was recorded
};

// One process's frames of one kind.
struct frame_group {
    uint32_t task; // that of its first frame
    enum frame_kind kind;
    durations walls;    // sorted
    uint64_t budget_ns; // 0 if its frames have different ones
    size_t over_budget, pauses;
    uint64_t paused_ns;
    bool inferred;
};

// Whole frames that start in the filter's time range.
struct frame_set {
    VEC(struct drawn_frame) list;   // in order of start
    VEC(struct frame_group) groups; // first the one that the recording is about
    uint64_t budget_ns;             // the usual one: each frame has its own
    enum budget_origin budget_origin;
    // Neither of these are frames: long times between two swaps in which the process had nothing to do, and
    // doFrames that drew nothing.
    VEC(struct drawn_frame) pauses, undrawn;
};

// The profile's own, worked out at the first call, by its `framing`.
const struct frame_set *profile_drawn_frames(const struct profile *profile);

// For a copy of a profile that selects something else. The caller frees them.
struct frame_set *frame_set_find(const struct profile *profile);

static inline uint64_t frame_wall_ns(const struct drawn_frame *frame)
{
    return frame->end_ns - frame->start_ns;
}

static inline bool frame_is_over_budget(const struct drawn_frame *frame)
{
    return frame_wall_ns(frame) > frame->budget_ns;
}

// Accepts NULL.
void frame_set_free(struct frame_set *frames);

// Makes the groups of a set that has its frames and pauses, and puts the frames in order.
void frame_groups_make(struct frame_set *frames, const struct profile *profile);

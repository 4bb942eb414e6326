// The frames that the selected threads drew, and how many took longer than they should. They come from
// Android's frame timeline, which says whether each was late and why. Elsewhere they are inferred from
// slices, and one over its budget is only likely to have been shown late.
#pragma once

#include "client/model/app_ranks.h"
#include "client/model/frame_budget.h"
#include "client/model/frame_slices.h"
#include "client/model/jank.h"
#include "client/model/profile.h"

enum frame_kind {
    FRAME_CHOREOGRAPHER, // a Choreographer#doFrame that drew, with its DrawFrame if it has one
    FRAME_SWAP,          // from one buffer swap to the next, on a thread that draws by itself
    FRAME_SLICE,         // a slice that the user named
    FRAME_TIMELINE,      // a process's layers of one vsync, in the frame timeline
    FRAME_DISPLAY,       // SurfaceFlinger's own frame there
};

struct drawn_frame {
    uint64_t start_ns, end_ns;
    uint64_t ui_start_ns,
        ui_ns;          // the part on `task`, which is empty if a frame of the timeline has no doFrame
    uint64_t ui_cpu_ns; // of that, on a CPU
    bool ui_cpu_known;  // false unless the thread's state is known throughout
    uint64_t budget_ns;
    uint32_t task,
        slice; // the second is among the task's, or NOBODY; without a doFrame, the main thread stands in
    uint32_t render_task; // NOBODY if it has no DrawFrame
    uint64_t render_start_ns, render_end_ns;
    enum frame_kind kind;
    uint32_t group;
    bool took_input;
    bool inferred; // nothing that would show whether it drew was recorded
    bool over_budget;
    bool slow; // its own threads made it late, or may have

    // The rest is 0 unless it is from the timeline.
    bool untimed;        // its start or its end is not known
    bool has_buffer;     // it did more than move a layer
    bool thread_unknown; // it has no slices, and the main thread is unlikely to have made it
    bool ui_drew;        // its doFrame asked a window to draw
    int64_t vsync_id;
    uint64_t expected_start_ns, deadline_ns; // 0 if unknown
    const char *layer;                       // the last to end
    uint32_t layers, jank;
    Perfd__FramePresent present;
    enum jank_cause cause;
};
typedef VEC(struct drawn_frame) drawn_frame_list;

// One process's frames of one kind.
struct frame_group {
    uint32_t task; // that of its first frame
    enum frame_kind kind;
    size_t count;
    durations walls;    // sorted; of those that are timed
    uint64_t budget_ns; // 0 if its frames have different ones
    size_t over_budget, pauses;
    uint64_t paused_ns;
    bool inferred;

    // The rest is 0 unless it is from the timeline.
    VEC(int64_t) overruns; // sorted
    uint64_t usual_budget_ns;
    const char *layer; // the first that is named for an activity, or else the first
    size_t app_missed, late, dropped;
    size_t by_kind[JANK_KIND_COUNT], by_cause[JANK_CAUSE_COUNT];
};

// Frames that start in the filter's time range.
struct frame_set {
    drawn_frame_list list;          // in order of start
    VEC(struct frame_group) groups; // first the one that the recording is about
    app_rank_list apps;
    uint64_t budget_ns; // the usual one of frames from slices: each has its own
    enum budget_origin budget_origin;
    // Neither of these are frames: long times between two swaps in which the process had nothing to do, and
    // doFrames that drew nothing.
    drawn_frame_list pauses, undrawn;
    size_t
        not_in_timeline; // doFrames that drew, and are left out because their process's frames come from it
};

// The profile's own, worked out at the first call, by its `framing`.
const struct frame_set *profile_drawn_frames(const struct profile *profile);

// For a copy of a profile that selects something else. The caller frees them.
struct frame_set *frame_set_find(const struct profile *profile);

static inline uint64_t frame_wall_ns(const struct drawn_frame *frame)
{
    return frame->end_ns - frame->start_ns;
}

static inline bool frame_kind_is_from_timeline(enum frame_kind kind)
{
    return kind == FRAME_TIMELINE || kind == FRAME_DISPLAY;
}

static inline uint64_t frame_ui_end_ns(const struct drawn_frame *frame)
{
    return frame->ui_start_ns + frame->ui_ns;
}

// Whether it is known which threads worked on it, and when.
static inline bool frame_has_work(const struct drawn_frame *frame)
{
    return !frame_kind_is_from_timeline(frame->kind) || frame->slice != NOBODY ||
           frame->render_task != NOBODY;
}

// When the later of its threads was done. A frame of the timeline goes on until the GPU is.
static inline uint64_t frame_work_end_ns(const struct drawn_frame *frame)
{
    return frame_has_work(frame) ? MAX(frame_ui_end_ns(frame), frame->render_end_ns) : frame->end_ns;
}

static inline bool frame_has_overrun(const struct drawn_frame *frame)
{
    return frame->deadline_ns && !frame->untimed;
}

// Negative if it ended before its deadline.
static inline int64_t frame_overrun_ns(const struct drawn_frame *frame)
{
    return (int64_t)(frame->end_ns - frame->deadline_ns);
}

// Whether the timeline puts its jank down to something else than its own process's threads.
static inline bool frame_was_delayed_by_others(const struct drawn_frame *frame)
{
    if (frame->kind == FRAME_DISPLAY && frame->jank & JANK(SF_CPU_DEADLINE_MISSED))
        return false;
    return frame->cause > JANK_CAUSE_APP && frame->cause < JANK_CAUSE_UNKNOWN;
}

// Accepts NULL.
void frame_set_free(struct frame_set *frames);

// Makes the groups of a set that has its frames and pauses, and puts the frames in order.
void frame_groups_make(struct frame_set *frames, const struct profile *profile);

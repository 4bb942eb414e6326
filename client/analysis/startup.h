// Apps' start-ups, each in phases that add up to it. They are Android's own where system_server traced them,
// and are otherwise inferred from the app.
#pragma once

#include "client/analysis/system_launches.h"
#include "client/model/frames.h"

enum {
    STARTUP_MAX_PHASES = 24
};

struct startup_phase {
    const char *name;
    uint64_t start_ns, end_ns;
};

// Only the first of each is Android's.
enum startup_start {
    STARTUP_STARTS_AT_REQUEST,
    STARTUP_STARTS_UNSEEN, // before `start_ns`
    STARTUP_STARTS_AT_BIRTH,
    STARTUP_STARTS_AT_AM, // when perfd ran `am start`
    STARTUP_STARTS_AT_FIRST_SLICE,
    STARTUP_STARTS_AT_RESUME,
};

enum startup_end {
    STARTUP_ENDS_DISPLAYED,
    STARTUP_ENDS_AT_FRAME,
    STARTUP_ENDS_AT_AM_TIME, // no frame was recorded, so it is where `am start -W` puts it
    STARTUP_UNFINISHED,      // after `end_ns`, if ever
};

struct startup {
    uint64_t start_ns, end_ns;
    enum startup_start start;
    enum startup_end end;
    uint32_t task;          // the main thread; NOBODY if the app's process was not recorded
    const char *package;    // the process's name, if system_server did not give it
    const char *trampoline; // or empty
    enum startup_type type;
    bool type_inferred; // from the app's slices
    bool from_birth;    // it has the birth of the process in it
    bool is_asked;      // it is the timeline's `launch`
    bool has_frame;
    struct drawn_frame first_frame;
    // When the app was both displayed and had called reportFullyDrawn, and when the frame that showed that
    // was drawn. 0 if unknown.
    uint64_t fully_drawn_ns, full_display_ns;
    struct startup_phase phases[STARTUP_MAX_PHASES];
    size_t phase_count;
};

// Of the selected processes, and starting in the selected time.
struct startup_set {
    VEC(struct startup) list;       // in order of start
    const struct startup *main;     // the one that the recording is about; NULL if there is none
    system_launch_list not_counted; // launches that are no start-ups
};

struct startup_set startup_set_find(const struct profile *profile);

// The one that was going on then on that thread, or NULL.
const struct startup *startup_set_at(const struct startup_set *set, uint32_t task, uint64_t time_ns);

void startup_set_free(struct startup_set *set);

static inline uint64_t startup_wall_ns(const struct startup *startup)
{
    return startup->end_ns - startup->start_ns;
}

// Whether it is timed in another way than Android's.
static inline bool startup_is_inferred(const struct startup *startup)
{
    return startup->start > STARTUP_STARTS_UNSEEN || startup->end == STARTUP_ENDS_AT_FRAME;
}

// Otherwise it took longer than its wall time.
static inline bool startup_is_whole(const struct startup *startup)
{
    return startup->start != STARTUP_STARTS_UNSEEN && startup->end != STARTUP_UNFINISHED;
}

// When a frame was drawn, as Macrobenchmark and Perfetto take it for their times to display.
static inline uint64_t startup_drawn_ns(const struct drawn_frame *frame)
{
    return frame->render_task == NOBODY ? frame->end_ns : frame->render_end_ns;
}

// 0 if unknown. A game's first frame lies between its first two swaps, and the first of those already shows
// something.
static inline uint64_t startup_first_drawn_ns(const struct startup *startup)
{
    const struct drawn_frame *frame = &startup->first_frame;
    return !startup->has_frame ? 0 : frame->kind == FRAME_SWAP ? frame->start_ns : startup_drawn_ns(frame);
}

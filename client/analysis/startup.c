#include "client/analysis/startup.h"

#include "client/model/lookup.h"
#include "client/text/units.h"
#include "common/base/clock.h"
#include "common/base/text.h"

// A shorter wait between two phases is left to the first of them.
#define SHORTEST_WAIT_NS NS_PER_MS
// A process that rests this long before its first activity was started for something else.
#define LONGEST_REST_NS (2 * NS_PER_SECOND)

// The slices that ActivityThread writes, in their order.
static const struct {
    const char *slice, *after;
} milestones[] = {
    {"bindApplication", "after bindApplication"},
    {"activityStart", "after activityStart"},
    {"activityResume", "after activityResume"},
};

static const struct slice *first_slice(const struct task *task, const char *name, uint64_t from_ns)
{
    VEC_EACH (slice, &task->slices)
        if (slice->start_ns >= from_ns && slice_is_named(slice, name))
            return slice;
    return NULL;
}

static const struct drawn_frame *first_frame(const struct timeline *timeline, const struct frame_set *frames,
                                             uint32_t pid, uint64_t from_ns)
{
    VEC_EACH (frame, &frames->list)
        if (frame->start_ns >= from_ns && timeline->tasks.items[frame->task].pid == pid)
            return frame;
    return NULL;
}

// Not a service's or a receiver's start, which nobody is watching, even if an activity comes later.
static bool started_for_activity(const struct task *task, const struct slice *bind)
{
    const struct slice *activity = first_slice(task, "activityStart", 0);
    if (!bind || !activity)
        return false;
    struct state_times times = task_state_times(task, bind->end_ns, activity->start_ns);
    return times.in[TASK_SLEEPING] + times.unknown < LONGEST_REST_NS;
}

// A launch may start several processes of the app. The one that was born first is the activity's.
static uint32_t find_main_thread(const struct timeline *timeline)
{
    uint32_t best = NOBODY;
    uint64_t best_ns = UINT64_MAX, asked_ns = timeline->launch.asked_ns;
    for (uint32_t i = 0; i < timeline->tasks.count; i++) {
        const struct task *task = &timeline->tasks.items[i];
        if (!task->selected || !task_is_main(task))
            continue;
        const struct slice *bind = first_slice(task, "bindApplication", asked_ns);
        if (!asked_ns && !started_for_activity(task, bind))
            continue;
        uint64_t start_ns = asked_ns && task->born_ns >= asked_ns ? task->born_ns
                            : bind                                ? bind->start_ns
                                                                  : UINT64_MAX - 1;
        if (start_ns < best_ns) {
            best = i;
            best_ns = start_ns;
        }
    }
    return best;
}

// Ends the last phase where this one begins.
static void begin_phase(struct startup *startup, const char *name, uint64_t start_ns)
{
    struct startup_phase *last = startup->phase_count ? &startup->phases[startup->phase_count - 1] : NULL;
    if (last && start_ns >= startup->end_ns)
        return;
    if (last && start_ns <= last->start_ns) {
        last->name = name;
        return;
    }
    if (last)
        last->end_ns = start_ns;
    startup->phases[startup->phase_count++] = (struct startup_phase){name, start_ns, startup->end_ns};
}

static void find_phases(struct startup *startup, const struct task *task)
{
    bool drawn = startup->end == STARTUP_ENDS_AT_FRAME;
    uint64_t frame_ns = drawn ? startup->first_frame.start_ns : startup->end_ns, idle_ns = startup->start_ns;
    const char *wait = NULL;
    begin_phase(startup, startup->from_birth ? "process start" : "launch", startup->start_ns);
    for (size_t i = 0; i < COUNT_OF(milestones); i++) {
        const struct slice *slice = first_slice(task, milestones[i].slice, idle_ns);
        if (!slice || slice->start_ns >= frame_ns)
            continue;
        if (wait && slice->start_ns >= idle_ns + SHORTEST_WAIT_NS)
            begin_phase(startup, wait, idle_ns);
        begin_phase(startup, milestones[i].slice, slice->start_ns);
        wait = milestones[i].after;
        idle_ns = slice->end_ns;
    }
    if (wait && frame_ns >= idle_ns + SHORTEST_WAIT_NS)
        begin_phase(startup, wait, idle_ns);
    if (drawn)
        begin_phase(startup, "first frame", frame_ns);
}

static void find_end(struct startup *startup, const struct timeline *timeline, const struct frame_set *frames)
{
    const struct task *task = &timeline->tasks.items[startup->task];
    const struct drawn_frame *frame = first_frame(timeline, frames, task->pid, startup->start_ns);
    if (frame) {
        startup->first_frame = *frame;
        startup->end_ns = frame->end_ns;
    } else if (timeline->launch.total_ms) {
        startup->end = STARTUP_ENDS_AT_AM_TIME;
        startup->end_ns = timeline->launch.asked_ns + timeline->launch.total_ms * NS_PER_MS;
    } else {
        startup->end = STARTUP_UNFINISHED;
        for (size_t i = 0; i < COUNT_OF(milestones); i++) {
            const struct slice *slice = first_slice(task, milestones[i].slice, startup->start_ns);
            startup->end_ns = MAX(startup->end_ns, slice ? slice->end_ns : 0);
        }
    }
    startup->end_ns = MAX(startup->end_ns, startup->start_ns);
}

struct startup startup_find(const struct profile *profile, const struct frame_set *frames)
{
    const struct timeline *timeline = &profile->timeline;
    struct startup startup = {.task = find_main_thread(timeline)};
    if (startup.task == NOBODY)
        return startup;
    const struct task *task = &timeline->tasks.items[startup.task];
    uint64_t asked_ns = timeline->launch.asked_ns;
    startup.from_birth = task->born_ns && task->born_ns >= asked_ns;
    startup.start_ns = startup.from_birth ? task->born_ns : asked_ns;
    if (!startup.start_ns && task->slices.count)
        startup.start_ns = task->slices.items[0].start_ns;
    if (!timeline_selects(timeline, startup.start_ns))
        return (struct startup){.task = NOBODY};
    // What lasts a while is selected by its start, so the first frame may be past the filter's end.
    struct profile whole = *profile;
    whole.timeline.to_ns = UINT64_MAX;
    struct frame_set *later = timeline->to_ns < profile->end_ns ? frame_set_find(&whole) : NULL;
    find_end(&startup, timeline, later ? later : frames);
    frame_set_free(later);
    find_phases(&startup, task);
    return startup;
}

char *startup_describe(const struct startup *startup, const struct profile *profile)
{
    static const char *const ends[] = {"its first frame", "the end that am reported (no frame was recorded)",
                                       "its last recorded phase (no frame was recorded)"};
    const struct task *task = &profile->timeline.tasks.items[startup->task];
    const struct launch *launch = &profile->timeline.launch;
    const char *state = launch->state ? launch->state : "";
    char *text =
        xasprintf("%s started in %s, from %s to %s", *task->process_name ? task->process_name : task->name,
                  format_duration(startup->end_ns - startup->start_ns).text,
                  startup->from_birth ? "its process's start"
                  : launch->asked_ns  ? "the launch"
                                      : "its first slice",
                  ends[startup->end]);
    if (launch->total_ms)
        text_append(&text, "; am start -W said %s ms%s%s", format_count(launch->total_ms).text,
                    *state ? ", " : "", state);
    return text;
}

static void phase_columns(struct cells *out, const void *row)
{
    const struct startup_phase *phase = row;
    COLUMN("name", out->title, UNIT_SUBJECT, phase->name);
    COLUMN("start_ns", "At", UNIT_TIME, phase->start_ns);
    COLUMN("wall_ns", "Wall", UNIT_NS, phase->end_ns - phase->start_ns);
}

void startup_fields(struct cells *out, const void *row)
{
    static const char *const ends[] = {"first_frame", "am", "unfinished"};
    const struct startup *startup = row;
    const struct timeline *timeline = out->context;
    const struct launch *launch = &timeline->launch;
    FIELD("pid", UNIT_NUMBER, timeline->tasks.items[startup->task].pid);
    FIELD("process", UNIT_WORDS, NONEMPTY(timeline->tasks.items[startup->task].process_name));
    FIELD("start_ns", UNIT_TIME, startup->start_ns);
    FIELD("wall_ns", UNIT_NS, startup->end_ns - startup->start_ns);
    FIELD("from_birth", UNIT_FLAG, startup->from_birth);
    FIELD("ends_at", UNIT_WORDS, ends[startup->end]);
    FIELD("asked_ns", UNIT_TIME, NONZERO(launch->asked_ns));
    FIELD("am_total_ns", UNIT_NS, NONZERO(launch->total_ms * NS_PER_MS));
    FIELD("am_wait_ns", UNIT_NS, NONZERO(launch->wait_ms * NS_PER_MS));
    FIELD("launch_state", UNIT_WORDS, KNOWN_IF(launch->state, NONEMPTY(launch->state)));
    TABLE("phases", "Phase",
          ((struct rows){startup->phases, startup->phase_count, sizeof *startup->phases, phase_columns,
                         .whole = true}));
}

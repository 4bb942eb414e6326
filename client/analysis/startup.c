#include "client/analysis/startup.h"

#include <string.h>

#include "client/analysis/app_steps.h"
#include "client/model/lookup.h"
#include "common/base/clock.h"

// A shorter wait between two phases is left to the first of them.
#define SHORTEST_WAIT_NS NS_PER_MS
// What follows a rest this long has another cause: a process was not started for that activity, and a frame
// was not drawn for that resume or report.
#define LONGEST_REST_NS (2 * NS_PER_SECOND)

enum {
    MOST_OVERLAPPING = 16,
    FIRST_RELEASE_TO_TRACE_HOT_STARTS = 10,
};

struct finder {
    const struct profile *profile;
    const struct timeline *timeline;
    struct app_steps *steps;
    struct system_launches launches;
    struct startup_set set; // of every process and time, until it is cut down
    bool has_asked_launch;  // system_server traced the launch that perfd asked for
};

static bool rests_between(const struct task *task, uint64_t from_ns, uint64_t to_ns)
{
    struct state_times times = task_state_times(task, from_ns, MAX(from_ns, to_ns));
    return times.in[TASK_SLEEPING] + times.unknown >= LONGEST_REST_NS;
}

static void set_first_frame(struct startup *startup, const struct drawn_frame *frame)
{
    startup->has_frame = frame;
    if (frame)
        startup->first_frame = *frame;
}

// Android's word comes first, in the trace or from `am start -W`.
static void find_type(const struct finder *finder, struct startup *startup)
{
    const char *state = finder->timeline->launch.state;
    if (!startup->type && startup->is_asked && state)
        startup->type = startup_type_named(state, strlen(state));
    if (startup->type || startup->task == NOBODY)
        return;
    bool took[STEP_KIND_COUNT];
    for (enum app_step_kind kind = 0; kind < STEP_KIND_COUNT; kind++)
        took[kind] = app_steps_first(finder->steps, startup->task, kind, startup->start_ns, startup->end_ns);
    startup->type = took[STEP_BIND] || startup->from_birth    ? STARTUP_COLD
                    : startup->start == STARTUP_STARTS_UNSEEN ? STARTUP_OF_UNKNOWN_TYPE
                    : took[STEP_CREATE]                       ? STARTUP_WARM
                    : took[STEP_RESUME]                       ? STARTUP_HOT
                                                              : STARTUP_OF_UNKNOWN_TYPE;
    startup->type_inferred = startup->type;
}

// ---- Android's own ----

static bool is_of_app(const struct finder *finder, const char *package, const char *trampoline)
{
    const char *app = finder->profile->origin.app;
    return *app && (strcmp(package, app) == 0 || strcmp(trampoline, app) == 0);
}

static bool is_selected(const struct finder *finder, uint32_t task, const char *package,
                        const char *trampoline)
{
    const struct timeline *timeline = finder->timeline;
    return timeline->selects_all || (task != NOBODY && timeline->tasks.items[task].selected) ||
           (!timeline->filters_threads && is_of_app(finder, package, trampoline));
}

// Frames before the activity's resume are another window's.
static void find_launched_frame(const struct finder *finder, struct startup *startup)
{
    const struct app_step *resume =
        app_steps_first(finder->steps, startup->task, STEP_RESUME, startup->start_ns, startup->end_ns);
    const struct drawn_frame *frame =
        app_steps_frame_after(finder->steps, startup->task, resume ? resume->start_ns : startup->start_ns);
    set_first_frame(startup, frame && frame->start_ns < startup->end_ns ? frame : NULL);
    if (startup->end == STARTUP_UNFINISHED && startup->has_frame && resume) {
        startup->end = STARTUP_ENDS_AT_FRAME;
        startup->end_ns = startup->first_frame.end_ns;
    } else if (startup->end == STARTUP_UNFINISHED) {
        uint64_t died_ns = finder->timeline->tasks.items[startup->task].process_died_ns;
        startup->end_ns = MAX(startup->start_ns, MIN(startup->end_ns, died_ns));
    }
}

static void take_launch(struct finder *finder, const struct system_launch *launch)
{
    const struct timeline *timeline = finder->timeline;
    uint32_t task =
        launch->outcome == LAUNCH_FAILED ? NOBODY : app_steps_launched_thread(finder->steps, launch);
    bool is_asked = timeline->launch.asked_ns && !finder->has_asked_launch &&
                    launch->start_ns >= timeline->launch.asked_ns &&
                    (*finder->profile->origin.app ? is_of_app(finder, launch->package, launch->trampoline)
                                                  : task != NOBODY && timeline->tasks.items[task].target);
    finder->has_asked_launch |= is_asked;
    if (launch->outcome > LAUNCH_UNFINISHED) {
        if (is_selected(finder, task, launch->package, launch->trampoline) &&
            timeline_selects(timeline, launch->start_ns))
            VEC_PUSH(&finder->set.not_counted, *launch);
        return;
    }
    struct startup startup = {
        .start_ns = launch->start_ns,
        .end_ns = launch->end_ns,
        .start = launch->start_is_cut ? STARTUP_STARTS_UNSEEN : STARTUP_STARTS_AT_REQUEST,
        .end = launch->outcome == LAUNCH_DISPLAYED ? STARTUP_ENDS_DISPLAYED : STARTUP_UNFINISHED,
        .task = task,
        .package = launch->package,
        .trampoline = launch->trampoline,
        .type = launch->type,
        .from_birth = task != NOBODY && timeline->tasks.items[task].born_ns > launch->start_ns,
        .is_asked = is_asked};
    if (task != NOBODY)
        find_launched_frame(finder, &startup);
    VEC_PUSH(&finder->set.list, startup);
}

// ---- Inferred ----

static bool is_in_launch(const struct finder *finder, uint64_t time_ns)
{
    const system_launch_list *launches = &finder->launches.list;
    size_t after = FIRST_FROM(launches, time_ns + 1);
    for (size_t i = after; i > after - MIN(after, MOST_OVERLAPPING); i--)
        if (time_ns < launches->items[i - 1].end_ns)
            return true;
    return false;
}

static void add_inferred(struct finder *finder, uint32_t index, enum startup_start start, uint64_t start_ns,
                         bool is_asked)
{
    const struct task *task = &finder->timeline->tasks.items[index];
    const struct launch *asked = &finder->timeline->launch;
    struct startup startup = {.start_ns = start_ns,
                              .start = start,
                              .task = index,
                              .package = *task->process_name ? task->process_name : task->name,
                              .trampoline = "",
                              .from_birth = start == STARTUP_STARTS_AT_BIRTH,
                              .is_asked = is_asked};
    set_first_frame(&startup, app_steps_frame_after(finder->steps, index, start_ns));
    if (startup.has_frame) {
        startup.end = STARTUP_ENDS_AT_FRAME;
        startup.end_ns = startup.first_frame.end_ns;
    } else if (is_asked && asked->total_ms) {
        startup.end = STARTUP_ENDS_AT_AM_TIME;
        startup.end_ns = asked->asked_ns + asked->total_ms * NS_PER_MS;
    } else {
        startup.end = STARTUP_UNFINISHED;
        for (enum app_step_kind kind = 0; kind <= STEP_RESUME; kind++) {
            const struct app_step *step = app_steps_first(finder->steps, index, kind, start_ns, NEVER_NS);
            startup.end_ns = MAX(startup.end_ns, step ? step->end_ns : 0);
        }
    }
    startup.end_ns = MAX(startup.end_ns, start_ns);
    VEC_PUSH(&finder->set.list, startup);
}

// A launch may start several processes of the app. The one that was born first is the activity's.
static void infer_asked_start(struct finder *finder)
{
    const struct timeline *timeline = finder->timeline;
    uint32_t best = NOBODY;
    uint64_t best_ns = UINT64_MAX, asked_ns = timeline->launch.asked_ns;
    for (uint32_t i = 0; i < timeline->tasks.count; i++) {
        const struct task *task = &timeline->tasks.items[i];
        if (!task->selected || !task_is_main(task))
            continue;
        const struct app_step *bind = app_steps_first(finder->steps, i, STEP_BIND, asked_ns, NEVER_NS);
        uint64_t start_ns = task->born_ns >= asked_ns ? task->born_ns
                            : bind                    ? bind->start_ns
                                                      : UINT64_MAX - 1;
        if (start_ns < best_ns) {
            best = i;
            best_ns = start_ns;
        }
    }
    if (best != NOBODY && timeline->tasks.items[best].born_ns >= asked_ns)
        add_inferred(finder, best, STARTUP_STARTS_AT_BIRTH, best_ns, true);
    else if (best != NOBODY)
        add_inferred(finder, best, STARTUP_STARTS_AT_AM, asked_ns, true);
}

// Not a service's or a receiver's start, which nobody is watching, even if an activity comes later.
static void infer_cold_start(struct finder *finder, uint32_t index)
{
    const struct task *task = &finder->timeline->tasks.items[index];
    const struct app_step *bind = app_steps_first(finder->steps, index, STEP_BIND, 0, NEVER_NS);
    const struct app_step *create = app_steps_first(finder->steps, index, STEP_CREATE, 0, NEVER_NS);
    if (bind && create && !rests_between(task, bind->end_ns, create->start_ns) &&
        !is_in_launch(finder, create->start_ns))
        add_inferred(finder, index, task->born_ns ? STARTUP_STARTS_AT_BIRTH : STARTUP_STARTS_AT_FIRST_SLICE,
                     task->born_ns ? task->born_ns : task->slices.items[0].start_ns, false);
}

// Where Android would have traced a hot start, a resume without that is a return to an activity. A build's
// fingerprint has the release after its first colon, and a doFrame has a number from Android 12 on.
static bool may_hide_hot_start(const struct finder *finder, const struct drawn_frame *frame)
{
    const char *release = strchr(finder->profile->origin.build_fingerprint, ':');
    return !finder->launches.traces_hot_starts &&
           (!release || strtol(release + 1, NULL, 10) < FIRST_RELEASE_TO_TRACE_HOT_STARTS) &&
           frame->kind == FRAME_CHOREOGRAPHER && frame->slice != NOBODY &&
           !strchr(finder->timeline->tasks.items[frame->task].slices.items[frame->slice].name, ' ');
}

// A resume that closely follows another step is part of that, or a move between the app's own activities.
static void infer_hot_starts(struct finder *finder, uint32_t index)
{
    const app_step_list *steps = app_steps_of(finder->steps, index);
    VEC_EACH (step, steps) {
        if (step->kind != STEP_RESUME || is_in_launch(finder, step->start_ns) ||
            (step > steps->items && step->start_ns < step[-1].end_ns + LONGEST_REST_NS))
            continue;
        const struct drawn_frame *frame = app_steps_frame_after(finder->steps, index, step->start_ns);
        if (frame && frame->start_ns < step->end_ns + LONGEST_REST_NS && may_hide_hot_start(finder, frame))
            add_inferred(finder, index, STARTUP_STARTS_AT_RESUME, step->start_ns, false);
    }
}

static void infer_starts(struct finder *finder)
{
    const struct timeline *timeline = finder->timeline;
    if (timeline->launch.asked_ns && !finder->has_asked_launch)
        infer_asked_start(finder);
    for (uint32_t i = 0; !timeline->launch.asked_ns && i < timeline->tasks.count; i++) {
        infer_cold_start(finder, i);
        infer_hot_starts(finder, i);
    }
}

// ---- Phases ----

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

// With a trampoline, an activity's steps come more than once.
static void find_phases(const struct finder *finder, struct startup *startup)
{
    static const char *const waits[STEP_PAUSE] = {"after bindApplication", "after activityStart",
                                                  "after activityResume"};
    // Each takes two phases at most, and five phases are no step's.
    const size_t most_steps = (STARTUP_MAX_PHASES - 5) / 2;
    const app_step_list *steps = app_steps_of(finder->steps, startup->task);
    uint64_t frame_ns = startup->has_frame ? startup->first_frame.start_ns : startup->end_ns;
    uint64_t idle_ns = startup->start_ns;
    const char *wait = NULL;
    begin_phase(startup, "launch", startup->start_ns);
    if (startup->from_birth)
        begin_phase(startup, "process start", finder->timeline->tasks.items[startup->task].born_ns);
    size_t first = FIRST_FROM(steps, startup->start_ns);
    for (size_t i = first; i < MIN(steps->count, first + most_steps); i++) {
        const struct app_step *step = &steps->items[i];
        if (step->kind == STEP_PAUSE || step->start_ns < idle_ns || step->start_ns >= frame_ns)
            continue;
        if (wait && step->start_ns >= idle_ns + SHORTEST_WAIT_NS)
            begin_phase(startup, wait, idle_ns);
        begin_phase(startup, app_step_name(step->kind), step->start_ns);
        wait = waits[step->kind];
        idle_ns = step->end_ns;
    }
    if (wait && frame_ns >= idle_ns + SHORTEST_WAIT_NS)
        begin_phase(startup, wait, idle_ns);
    if (!startup->has_frame)
        return;
    begin_phase(startup, "first frame", frame_ns);
    if (startup->end_ns >= startup->first_frame.end_ns + SHORTEST_WAIT_NS)
        begin_phase(startup, "after first frame", startup->first_frame.end_ns);
}

// ---- The set ----

// Android holds back a report that comes before the activity is displayed.
static void find_fully_drawn(const struct finder *finder, struct startup *startup, uint64_t next_start_ns)
{
    uint64_t report_ns =
        app_steps_next_report(finder->steps, startup->task, startup->package, startup->start_ns);
    if (report_ns >= next_start_ns || !startup_is_whole(startup))
        return;
    startup->fully_drawn_ns = MAX(report_ns, startup->end_ns);
    if (startup->task == NOBODY)
        return;
    const struct drawn_frame *frame = app_steps_frame_showing(finder->steps, startup->task, report_ns);
    if (startup->has_frame && report_ns < startup->first_frame.start_ns)
        frame = &startup->first_frame;
    if (frame && frame->start_ns < next_start_ns &&
        !rests_between(&finder->timeline->tasks.items[startup->task], startup->fully_drawn_ns,
                       frame->start_ns))
        startup->full_display_ns = startup_drawn_ns(frame);
}

// A report belongs to the package's last start-up before it.
static void complete_all(struct finder *finder)
{
    struct key_table packages = {0};
    struct map next_starts = {0};
    for (size_t i = finder->set.list.count; i-- > 0;) {
        struct startup *startup = &finder->set.list.items[i];
        uint32_t package = key_table_intern_text(&packages, startup->package);
        const struct startup *next = (const struct startup *)map_get(&next_starts, package);
        map_put(&next_starts, package, (uintptr_t)startup);
        find_type(finder, startup);
        find_fully_drawn(finder, startup, next ? next->start_ns : NEVER_NS);
        if (startup->task != NOBODY)
            find_phases(finder, startup);
    }
    map_free(&next_starts);
    key_table_free(&packages);
}

// Going home is a hot start of the launcher, which is seldom what a recording was made for.
static unsigned relevance_of(const struct finder *finder, const struct startup *startup)
{
    unsigned reasons = startup->is_asked << 1 | is_of_app(finder, startup->package, startup->trampoline);
    return (reasons * STARTUP_TYPE_COUNT + startup->type) << 1 | startup_is_whole(startup);
}

static void keep_selected(struct finder *finder)
{
    struct startup_set *set = &finder->set;
    size_t kept = 0;
    VEC_EACH (startup, &set->list)
        if (is_selected(finder, startup->task, startup->package, startup->trampoline) &&
            timeline_selects(finder->timeline, startup->start_ns))
            set->list.items[kept++] = *startup;
    set->list.count = kept;
    VEC_EACH (startup, &set->list)
        if (!set->main || relevance_of(finder, startup) > relevance_of(finder, set->main))
            set->main = startup;
}

struct startup_set startup_set_find(const struct profile *profile)
{
    const struct timeline *timeline = &profile->timeline;
    struct finder finder = {
        .profile = profile, .timeline = timeline, .launches = system_launches_find(profile)};
    finder.steps = app_steps_find(profile, finder.launches.list.count || timeline->launch.asked_ns);
    VEC_EACH (launch, &finder.launches.list)
        take_launch(&finder, launch);
    infer_starts(&finder);
    VEC_SORT(&finder.set.list, compare_times);
    complete_all(&finder);
    keep_selected(&finder);
    VEC_FREE(&finder.launches.list);
    app_steps_free(finder.steps);
    return finder.set;
}

const struct startup *startup_set_at(const struct startup_set *set, uint32_t task, uint64_t time_ns)
{
    size_t after = FIRST_FROM(&set->list, time_ns + 1);
    for (size_t i = after; i > after - MIN(after, MOST_OVERLAPPING); i--)
        if (set->list.items[i - 1].task == task && time_ns < set->list.items[i - 1].end_ns)
            return &set->list.items[i - 1];
    return NULL;
}

void startup_set_free(struct startup_set *set)
{
    VEC_FREE(&set->list);
    VEC_FREE(&set->not_counted);
}

#include "client/analysis/app_steps.h"

#include <string.h>

#include "client/model/lookup.h"
#include "common/base/text.h"

#define APP_REPORT_PREFIX "reportFullyDrawn"
#define SYSTEM_REPORT_PREFIX "ActivityManager:ReportingFullyDrawn "

enum {
    // Far more than one launch has. It keeps the work in proportion to the recording.
    MOST_STEPS_SEARCHED = 1024,
};

// What is looked up by time, in a list for each process or package.
struct moment {
    uint64_t time_ns;
    uint32_t place; // of a frame or a task
};
typedef VEC(struct moment) moment_list;

struct app_steps {
    const struct timeline *timeline;
    struct frame_set *frames; // NULL if nothing can have started
    app_step_list all, *by_task;
    struct map frames_by_pid, reports_by_pid, reports_by_name, births_by_name; // of moment_list
    struct key_table *names; // gives the keys of the last two
};

const char *app_step_name(enum app_step_kind kind)
{
    static const char *const names[STEP_KIND_COUNT] = {"bindApplication", "activityStart", "activityResume",
                                                       "activityPause"};
    return names[kind];
}

// All that is known of an app's name may be its main thread's, which is the end of it.
static const char *name_end(const char *name)
{
    size_t length = strlen(name);
    return name + length - MIN(length, KERNEL_THREAD_NAME_MAX);
}

static uint32_t name_key(const struct app_steps *steps, const char *name)
{
    return key_table_intern_text(steps->names, name);
}

static void add_moment(struct map *lists, uint64_t key, uint64_t time_ns, uint32_t place)
{
    moment_list *list = (moment_list *)map_get(lists, key);
    if (!list) {
        list = NEW(moment_list);
        map_put(lists, key, (uintptr_t)list);
    }
    VEC_PUSH(list, (struct moment){time_ns, place});
}

static const moment_list *moments_of(const struct map *lists, uint64_t key)
{
    static const moment_list none = {0};
    const moment_list *list = (const moment_list *)map_get(lists, key);
    return list ? list : &none;
}

static void take_slice(struct app_steps *steps, uint32_t index, const struct slice *slice)
{
    const struct task *task = &steps->timeline->tasks.items[index];
    if (!strchr("Aabr", *slice->name))
        return;
    if (text_starts_with(slice->name, APP_REPORT_PREFIX))
        add_moment(&steps->reports_by_pid, task->pid, slice->start_ns, index);
    if (text_starts_with(slice->name, SYSTEM_REPORT_PREFIX))
        add_moment(&steps->reports_by_name, name_key(steps, slice->name + strlen(SYSTEM_REPORT_PREFIX)),
                   slice->start_ns, index);
    for (enum app_step_kind kind = 0; task_is_main(task) && kind < STEP_KIND_COUNT; kind++) {
        if (marker_is_named(slice->name, app_step_name(kind))) {
            struct app_step step = {slice->start_ns, slice->end_ns, index, kind};
            VEC_PUSH(&steps->by_task[index], step);
            VEC_PUSH(&steps->all, step);
        }
    }
}

// From slices alone, as Macrobenchmark and Perfetto take them. A start-up is selected by its start, so its
// frames may be past the filter's end.
static void find_frames(struct app_steps *steps, const struct profile *profile)
{
    struct profile whole = *profile;
    whole.timeline.to_ns = UINT64_MAX;
    whole.timeline.expected_frames.count = whole.timeline.actual_frames.count = 0;
    steps->frames = frame_set_find(&whole);
    VEC_EACH (frame, &steps->frames->list)
        add_moment(&steps->frames_by_pid, steps->timeline->tasks.items[frame->task].pid, frame->start_ns,
                   frame - steps->frames->list.items);
}

struct app_steps *app_steps_find(const struct profile *profile, bool has_launches)
{
    const struct timeline *timeline = &profile->timeline;
    struct app_steps *steps = NEW(struct app_steps);
    steps->timeline = timeline;
    steps->names = NEW(struct key_table);
    steps->by_task = xcalloc(timeline->tasks.count + 1, sizeof *steps->by_task);
    for (uint32_t i = 0; i < timeline->tasks.count; i++) {
        const struct task *task = &timeline->tasks.items[i];
        VEC_EACH (slice, &task->slices)
            take_slice(steps, i, slice);
        if (task_is_main(task))
            add_moment(&steps->births_by_name, name_key(steps, name_end(task->process_name)), task->born_ns,
                       i);
    }
    if (has_launches || steps->all.count)
        find_frames(steps, profile);
    VEC_SORT(&steps->all, compare_times);
    const struct map *unsorted[] = {&steps->reports_by_pid, &steps->reports_by_name, &steps->births_by_name};
    for (size_t i = 0; i < COUNT_OF(unsorted); i++)
        MAP_EACH (moment_list, list, unsorted[i])
            VEC_SORT(list, compare_times);
    return steps;
}

const app_step_list *app_steps_of(const struct app_steps *steps, uint32_t task)
{
    return &steps->by_task[task];
}

const struct app_step *app_steps_first(const struct app_steps *steps, uint32_t task, enum app_step_kind kind,
                                       uint64_t from_ns, uint64_t to_ns)
{
    const app_step_list *list = &steps->by_task[task];
    size_t first = FIRST_FROM(list, from_ns);
    for (size_t i = first; i < MIN(list->count, first + MOST_STEPS_SEARCHED); i++)
        if (list->items[i].kind == kind)
            return list->items[i].start_ns < to_ns ? &list->items[i] : NULL;
    return NULL;
}

// As "com.example" and "com.example:ui" are, and the ends of those names.
static bool is_of_package(const char *process, const char *package)
{
    size_t length = strcspn(process, ":"), whole = strlen(package);
    bool may_be_cut = strlen(process) == KERNEL_THREAD_NAME_MAX;
    return length && (length == whole || (may_be_cut && length < whole)) &&
           strncmp(process, package + whole - length, length) == 0;
}

// The youngest process with the package's name that lived during the launch.
static uint32_t thread_named_for(const struct app_steps *steps, const struct system_launch *launch)
{
    const moment_list *births =
        moments_of(&steps->births_by_name, name_key(steps, name_end(launch->package)));
    size_t after = FIRST_FROM(births, launch->end_ns);
    for (size_t i = after; births->count && i > after - MIN(after, MOST_STEPS_SEARCHED); i--) {
        const struct task *task = &steps->timeline->tasks.items[births->items[i - 1].place];
        if (task->died_ns > launch->start_ns && is_of_package(task->process_name, launch->package))
            return births->items[i - 1].place;
    }
    return NOBODY;
}

// A launch can start several processes of an app, a manifest can give the activity's any name, and before
// Android 12 a launch keeps its trampoline's package. So the furthest step counts first, and then the name.
// Among equals the first bind wins, and the last activity, since those before it are trampolines.
uint32_t app_steps_launched_thread(const struct app_steps *steps, const struct system_launch *launch)
{
    uint32_t best = NOBODY;
    unsigned best_rank = 0;
    size_t first = FIRST_FROM(&steps->all, launch->start_ns);
    for (size_t i = first; i < MIN(steps->all.count, first + MOST_STEPS_SEARCHED); i++) {
        const struct app_step *step = &steps->all.items[i];
        if (step->start_ns >= launch->end_ns)
            break;
        static const unsigned own_ranks[STEP_KIND_COUNT] = {
            [STEP_BIND] = 1, [STEP_CREATE] = 2, [STEP_RESUME] = 4};
        const char *process = steps->timeline->tasks.items[step->task].process_name;
        unsigned rank = is_of_package(process, launch->package) ? own_ranks[step->kind]
                        : step->kind == STEP_RESUME && launch->outcome == LAUNCH_DISPLAYED ? 3
                                                                                           : 0;
        if (rank > best_rank || (rank == best_rank && rank > own_ranks[STEP_BIND])) {
            best = step->task;
            best_rank = rank;
        }
    }
    return best == NOBODY ? thread_named_for(steps, launch) : best;
}

// `back` is 1 for the one before.
static const struct drawn_frame *frame_from(const struct app_steps *steps, uint32_t index, uint64_t time_ns,
                                            size_t back)
{
    const struct task *task = &steps->timeline->tasks.items[index];
    const moment_list *frames = moments_of(&steps->frames_by_pid, task->pid);
    size_t place = FIRST_FROM(frames, time_ns);
    if (place < back || place - back >= frames->count ||
        frames->items[place - back].time_ns > task->process_died_ns)
        return NULL;
    return &steps->frames->list.items[frames->items[place - back].place];
}

const struct drawn_frame *app_steps_frame_after(const struct app_steps *steps, uint32_t task,
                                                uint64_t time_ns)
{
    return frame_from(steps, task, time_ns, 0);
}

const struct drawn_frame *app_steps_frame_showing(const struct app_steps *steps, uint32_t task,
                                                  uint64_t time_ns)
{
    const struct drawn_frame *begun = frame_from(steps, task, time_ns, 1);
    return begun && begun->start_ns + begun->ui_ns > time_ns ? begun : frame_from(steps, task, time_ns, 0);
}

static uint64_t next_moment(const moment_list *list, uint64_t time_ns)
{
    size_t place = FIRST_FROM(list, time_ns);
    return place < list->count ? list->items[place].time_ns : NEVER_NS;
}

uint64_t app_steps_next_report(const struct app_steps *steps, uint32_t task, const char *package,
                               uint64_t time_ns)
{
    uint64_t report_ns = next_moment(moments_of(&steps->reports_by_name, name_key(steps, package)), time_ns);
    if (task == NOBODY)
        return report_ns;
    const struct task *main_thread = &steps->timeline->tasks.items[task];
    report_ns = MIN(report_ns, next_moment(moments_of(&steps->reports_by_pid, main_thread->pid), time_ns));
    return report_ns <= main_thread->process_died_ns ? report_ns : NEVER_NS;
}

void app_steps_free(struct app_steps *steps)
{
    struct map *maps[] = {&steps->frames_by_pid, &steps->reports_by_pid, &steps->reports_by_name,
                          &steps->births_by_name};
    for (size_t i = 0; i < COUNT_OF(maps); i++) {
        MAP_EACH (moment_list, list, maps[i])
            VEC_FREE(list);
        map_free_with_values(maps[i]);
    }
    for (size_t task = 0; task < steps->timeline->tasks.count; task++)
        VEC_FREE(&steps->by_task[task]);
    free(steps->by_task);
    frame_set_free(steps->frames);
    key_table_free(steps->names);
    free(steps->names);
    VEC_FREE(&steps->all);
    free(steps);
}

#include "client/profile/frames.h"

#include <string.h>

#include "client/profile/gap_index.h"
#include "client/profile/lookup.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#define ASSUMED_PERIOD_NS (NS_PER_SECOND / 60)
// Vsync ticks only while somebody wants it, so a longer time between two ticks is a rest.
#define LONGEST_PERIOD_NS (50 * NS_PER_MS)
#define SHORTEST_PERIOD_NS (2 * NS_PER_MS)
#define SHORTEST_PAUSE_NS (250 * NS_PER_MS)

enum {
    PERIODS_NEAR_A_FRAME = 9,
    // In a pause, no thread of the process is busy for more than this part of the time.
    PAUSE_BUSY_DIVISOR = 10,
};

typedef VEC(uint64_t) durations;

struct finder {
    const struct timeline *timeline;
    struct frame_set frames;
    series lost_markers;
    series periods;                               // the time from each vsync to the next
    struct map next_in_process, first_in_process; // tasks, plus 1: by task, and by pid
    struct map renderer_of_process;               // likewise
};

// By nearest rank, so it is always one of the values. They are sorted.
static uint64_t percentile(const durations *values, unsigned percent)
{
    return values->count ? values->items[((uint64_t)values->count * percent + 99) / 100 - 1] : 0;
}

// Frees the values.
static uint64_t take_median(durations *values)
{
    VEC_SORT(values, compare_times);
    uint64_t median = percentile(values, 50);
    VEC_FREE(values);
    return median;
}

bool slice_is_named(const struct slice *slice, const char *name)
{
    size_t length = strlen(name);
    return strncmp(slice->name, name, length) == 0 && (!slice->name[length] || slice->name[length] == ' ');
}

static void find_periods(struct finder *finder)
{
    VEC_EACH (counter, &finder->timeline->counters) {
        if (finder->periods.count || strcmp(counter->name, "VSYNC-app") != 0)
            continue;
        for (size_t i = 1; i < counter->points.count; i++) {
            uint64_t tick = counter->points.items[i].time_ns;
            uint64_t period = tick - counter->points.items[i - 1].time_ns;
            if (period >= SHORTEST_PERIOD_NS && period <= LONGEST_PERIOD_NS)
                VEC_PUSH(&finder->periods, ((struct point){tick, period}));
        }
    }
}

static uint64_t median_period(const series *periods, size_t first, size_t count)
{
    durations values = {0};
    for (size_t i = first; i < MIN(first + count, periods->count); i++)
        VEC_PUSH(&values, periods->items[i].value);
    return take_median(&values);
}

// A display changes its rate as it goes.
static uint64_t budget_at(const struct finder *finder, uint64_t time_ns)
{
    uint64_t usual = finder->frames.budget_ns;
    if (finder->frames.budget_origin != BUDGET_FROM_VSYNC)
        return usual;
    size_t next = FIRST_FROM(&finder->periods, time_ns);
    uint64_t near =
        median_period(&finder->periods, next - MIN(next, PERIODS_NEAR_A_FRAME / 2), PERIODS_NEAR_A_FRAME);
    return near > usual - usual / 10 && near < usual + usual / 10 ? usual : near;
}

static void add_frame(struct finder *finder, struct drawn_frame frame)
{
    if (!timeline_selects(finder->timeline, frame.start_ns))
        return;
    struct state_times times = task_state_times(&finder->timeline->tasks.items[frame.task], frame.start_ns,
                                                frame.start_ns + frame.ui_ns);
    frame.ui_cpu_ns = times.in[TASK_RUNNING];
    frame.ui_cpu_known = !times.unknown;
    VEC_PUSH(&finder->frames.list, frame);
}

static struct drawn_frame frame_between(const struct finder *finder, enum frame_kind kind, uint32_t task,
                                        uint64_t start_ns, uint64_t end_ns)
{
    return (struct drawn_frame){.kind = kind,
                                .task = task,
                                .render_task = NOBODY,
                                .start_ns = start_ns,
                                .end_ns = end_ns,
                                .ui_ns = end_ns - start_ns,
                                .budget_ns = budget_at(finder, start_ns)};
}

static bool is_draw(const struct slice *slice)
{
    return slice_is_named(slice, "DrawFrame") || slice_is_named(slice, "DrawFrames");
}

static bool is_render_thread(const struct task *task)
{
    VEC_EACH (slice, &task->slices)
        if (is_draw(slice))
            return true;
    return false;
}

#define EACH_IN_PROCESS(index, finder, pid)                                               \
    for (uint32_t index = map_get(&(finder)->first_in_process, pid) - 1; index != NOBODY; \
         index = map_get(&(finder)->next_in_process, index) - 1)

// The main thread waits until the render thread has begun, so each DrawFrame starts inside its doFrame. There
// is one for each window. Returns false if one was cut.
static bool attach_draws(const struct task *renderer, uint32_t index, struct drawn_frame *frame)
{
    uint64_t ui_end_ns = frame->end_ns;
    for (size_t i = FIRST_FROM(&renderer->slices, frame->start_ns);
         i < renderer->slices.count && renderer->slices.items[i].start_ns <= ui_end_ns; i++) {
        const struct slice *draw = &renderer->slices.items[i];
        if (!is_draw(draw))
            continue;
        if (!draw->whole)
            return false;
        frame->render_task = index;
        frame->render_start_ns = draw->start_ns;
        frame->render_end_ns = draw->end_ns;
        frame->end_ns = MAX(frame->end_ns, draw->end_ns);
    }
    return true;
}

// `name` is NULL for Choreographer's.
static void find_slices(struct finder *finder, uint32_t index, const char *name)
{
    const struct task *tasks = finder->timeline->tasks.items;
    uint32_t renderer = name ? NOBODY : map_get(&finder->renderer_of_process, tasks[index].pid) - 1;

    uint64_t last_end_ns = 0; // one inside another is no second frame
    VEC_EACH (slice, &tasks[index].slices) {
        if (slice->start_ns < last_end_ns || !slice_is_named(slice, name ? name : "Choreographer#doFrame"))
            continue;
        // One that lacks its end, as when the app leaves a section open, has all the later ones inside it.
        if (!slice->whole)
            continue;
        last_end_ns = slice->end_ns;
        struct drawn_frame frame = frame_between(finder, name ? FRAME_SLICE : FRAME_CHOREOGRAPHER, index,
                                                 slice->start_ns, slice->end_ns);
        if (renderer == NOBODY || attach_draws(&tasks[renderer], renderer, &frame))
            add_frame(finder, frame);
    }
}

static bool is_swap(const struct slice *slice)
{
    return text_starts_with(slice->name, "eglSwapBuffers") || slice_is_named(slice, "QueuePresentKHR") ||
           slice_is_named(slice, "vkQueuePresentKHR");
}

static bool is_pause(const struct finder *finder, const struct drawn_frame *frame)
{
    const struct task *tasks = finder->timeline->tasks.items;
    uint64_t wall_ns = frame_wall_ns(frame);
    if (wall_ns < SHORTEST_PAUSE_NS)
        return false;
    EACH_IN_PROCESS (index, finder, tasks[frame->task].pid) {
        struct state_times times = task_state_times(&tasks[index], frame->start_ns, frame->end_ns);
        uint64_t busy_ns = wall_ns - times.in[TASK_SLEEPING] - (index == frame->task ? 0 : times.unknown);
        if (busy_ns > wall_ns / PAUSE_BUSY_DIVISOR)
            return false;
    }
    return true;
}

static void find_swaps(struct finder *finder, uint32_t index)
{
    const struct task *task = &finder->timeline->tasks.items[index];
    durations swaps = {0}, intervals = {0};
    VEC_EACH (slice, &task->slices)
        if (slice->whole && is_swap(slice) &&
            (!swaps.count || slice->start_ns >= swaps.items[swaps.count - 1]))
            VEC_PUSH(&swaps, slice->end_ns);
    if (is_render_thread(task) || strcmp(text_basename(task->process_name), "surfaceflinger") == 0)
        swaps.count = 0;
    for (size_t i = 1; i < swaps.count; i++)
        VEC_PUSH(&intervals, swaps.items[i] - swaps.items[i - 1]);
    uint64_t usual_ns = take_median(&intervals);

    for (size_t i = 1; i < swaps.count; i++) {
        struct drawn_frame frame =
            frame_between(finder, FRAME_SWAP, index, swaps.items[i - 1], swaps.items[i]);
        // Swaps jitter around the game's pace, which is some vsyncs. One is late if it is nearer to the next.
        uint64_t period = frame.budget_ns, pace = (MIN(usual_ns, LONGEST_PERIOD_NS) + period / 2) / period;
        if (finder->frames.budget_origin != BUDGET_GIVEN)
            frame.budget_ns = MAX(pace, 1) * period + period / 2;
        if (gap_index_meets(&finder->lost_markers, frame.start_ns, frame.end_ns))
            continue;
        if (!is_pause(finder, &frame)) {
            add_frame(finder, frame);
        } else if (timeline_selects(finder->timeline, frame.start_ns)) {
            finder->frames.pauses++;
            finder->frames.paused_ns += frame_wall_ns(&frame);
        }
    }
    VEC_FREE(&swaps);
}

static int compare_starts(const void *a, const void *b)
{
    const struct drawn_frame *first = a, *second = b;
    return first->start_ns != second->start_ns ? COMPARE(first->start_ns, second->start_ns)
                                               : COMPARE(first->task, second->task);
}

void frame_set_sum_up(struct frame_set *frames)
{
    VEC_SORT(&frames->list, compare_starts);
    durations walls = {0};
    VEC_EACH (frame, &frames->list) {
        VEC_PUSH(&walls, frame_wall_ns(frame));
        frames->over_budget += frame_is_over_budget(frame);
    }
    VEC_SORT(&walls, compare_times);
    frames->p50_ns = percentile(&walls, 50);
    frames->p90_ns = percentile(&walls, 90);
    frames->p99_ns = percentile(&walls, 99);
    frames->max_ns = percentile(&walls, 100);
    VEC_FREE(&walls);
}

struct frame_set frame_set_find(const struct profile *profile, struct frame_options options)
{
    const struct timeline *timeline = &profile->timeline;
    struct finder finder = {.timeline = timeline};
    finder.lost_markers = gap_index_build(timeline, SOURCE_BIT(SOURCE_MARKERS));
    find_periods(&finder);
    struct frame_set *frames = &finder.frames;
    uint64_t period_ns = median_period(&finder.periods, 0, finder.periods.count);
    frames->budget_origin = options.budget_ns ? BUDGET_GIVEN : period_ns ? BUDGET_FROM_VSYNC : BUDGET_ASSUMED;
    frames->budget_ns = options.budget_ns ? options.budget_ns : period_ns ? period_ns : ASSUMED_PERIOD_NS;

    for (uint32_t i = 0; i < timeline->tasks.count; i++) {
        uint32_t pid = timeline->tasks.items[i].pid;
        uintptr_t next = pid ? map_get(&finder.first_in_process, pid) : 0;
        if (next)
            map_put(&finder.next_in_process, i, next);
        map_put(&finder.first_in_process, pid, i + 1);
        if (pid && !task_is_main(&timeline->tasks.items[i]) && is_render_thread(&timeline->tasks.items[i]))
            map_put(&finder.renderer_of_process, pid, i + 1);
    }
    for (uint32_t i = 0; i < timeline->tasks.count; i++) {
        const struct task *task = &timeline->tasks.items[i];
        if (task->selected && (options.slice || task_is_main(task)))
            find_slices(&finder, i, options.slice);
        if (task->selected && !options.slice)
            find_swaps(&finder, i);
    }
    frame_set_sum_up(frames);
    VEC_FREE(&finder.periods);
    VEC_FREE(&finder.lost_markers);
    map_free(&finder.first_in_process);
    map_free(&finder.next_in_process);
    map_free(&finder.renderer_of_process);
    return *frames;
}

void frame_set_free(struct frame_set *frames)
{
    VEC_FREE(&frames->list);
}

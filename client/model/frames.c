#include "client/model/frames.h"

#include <string.h>

#include "client/model/frame_timeline.h"
#include "client/model/gap_index.h"
#include "client/model/lookup.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/pairing/swap.h"

#define SHORTEST_PAUSE_NS (250 * NS_PER_MS)

enum {
    // In a pause, no thread of the process is busy for more than this part of the time.
    PAUSE_BUSY_DIVISOR = 10,
    // The timeline lacks a few frames at each end of a trace.
    FEW_MISSING_FRAMES = 10,
};

// What the slices of a process's threads show, over the whole recording.
struct drawing_process {
    uint32_t first_task, renderer; // the second is NOBODY if no thread has a DrawFrame
    bool swaps;                    // on another thread than that
    bool has_second_ui_thread;
    size_t in_timeline, not_in_timeline; // of its selected frames; the second counts only Choreographer's
};

struct finder {
    const struct timeline *timeline;
    struct frame_set frames;
    struct frame_budget budget;
    series lost_markers;
    struct map processes;      // by pid
    uint32_t *next_in_process; // by task
    struct id_table joined;    // the doFrames that the timeline has, by task and slice
    bool shows_drawing;        // some thread has a slice that says that a window drew
};

// ---- What was recorded ----

static struct drawing_process *process_of(const struct finder *finder, uint32_t task)
{
    uint32_t pid = finder->timeline->tasks.items[task].pid;
    return (struct drawing_process *)map_get(&finder->processes, pid ? pid : map_pair(1, task));
}

static bool is_render_thread(const struct task *task)
{
    VEC_EACH (slice, &task->slices)
        if (marker_is_draw_frame(slice->name))
            return true;
    return false;
}

static bool swaps_by_itself(const struct task *task)
{
    VEC_EACH (slice, &task->slices)
        if (swap_is_slice(slice->name))
            return !is_render_thread(task) &&
                   strcmp(text_basename(task->process_name), "surfaceflinger") != 0;
    return false;
}

static bool has_windows(const struct task *task)
{
    uint64_t last_end_ns = 0;
    VEC_EACH (slice, &task->slices) {
        if (slice->start_ns < last_end_ns || !slice->whole || !marker_is_do_frame(slice->name))
            continue;
        last_end_ns = slice->end_ns;
        if (do_frame_signs(task, slice - task->slices.items) & SIGN_DRAW)
            return true;
    }
    return false;
}

static void add_to_process(struct finder *finder, uint32_t index)
{
    const struct task *task = &finder->timeline->tasks.items[index];
    struct drawing_process *process = process_of(finder, index);
    if (!process) {
        process = xmemdup(&(struct drawing_process){NOBODY, .renderer = NOBODY}, sizeof *process);
        map_put(&finder->processes, task->pid ? task->pid : map_pair(1, index), (uintptr_t)process);
    }
    finder->next_in_process[index] = process->first_task;
    process->first_task = index;
    bool renders = !task_is_main(task) && is_render_thread(task), draws = has_windows(task);
    process->renderer = renders ? index : process->renderer;
    process->swaps |= swaps_by_itself(task);
    process->has_second_ui_thread |= draws && !task_is_main(task);
    finder->shows_drawing |= renders || draws;
}

// The timeline names no cause for a dropped frame, nor for some others, so their slices must tell.
static bool is_slow(const struct drawn_frame *frame, bool has_given_budget)
{
    if (frame_was_delayed_by_others(frame))
        return false;
    if (has_given_budget || !frame_kind_is_from_timeline(frame->kind))
        return frame->over_budget;
    if (frame->cause == JANK_CAUSE_UNKNOWN ||
        (!frame->cause && (frame->present == FRAME_PRESENT(DROPPED) || !frame->jank)))
        return frame_has_work(frame) &&
               frame_work_end_ns(frame) >
                   (frame->deadline_ns ? frame->deadline_ns : frame->start_ns + frame->budget_ns);
    return frame->cause != JANK_CAUSE_NONE;
}

static void add_frame(struct finder *finder, struct drawn_frame frame)
{
    struct state_times times = task_state_times(&finder->timeline->tasks.items[frame.task], frame.ui_start_ns,
                                                frame_ui_end_ns(&frame));
    frame.ui_cpu_ns = times.in[TASK_RUNNING];
    frame.ui_cpu_known = !times.unknown;
    bool is_given = finder->budget.origin == BUDGET_GIVEN;
    frame.over_budget =
        !frame.untimed && (frame.deadline_ns && !is_given ? frame_overrun_ns(&frame) > 0
                                                          : frame_wall_ns(&frame) > frame.budget_ns);
    frame.slow = is_slow(&frame, is_given);
    VEC_PUSH(&finder->frames.list, frame);
}

// ---- Frames from the timeline ----

// SurfaceFlinger's frames show those of every app again, so they are only for whoever asks for its process.
static void take_timeline(struct finder *finder)
{
    const struct timeline *timeline = finder->timeline;
    drawn_frame_list frames = frame_timeline_find(timeline);
    VEC_EACH (frame, &frames) {
        if (frame->slice != NOBODY)
            id_table_intern(&finder->joined, map_pair(frame->task, frame->slice), true);
        if (!timeline_selects_task(timeline, frame->task, frame->start_ns) ||
            (frame->kind == FRAME_DISPLAY && !timeline->filters_threads))
            continue;
        if (!frame->budget_ns || finder->budget.origin == BUDGET_GIVEN)
            frame->budget_ns = frame_budget_at(&finder->budget, frame->start_ns);
        process_of(finder, frame->task)->in_timeline++;
        add_frame(finder, *frame);
    }
    VEC_FREE(&frames);
}

// The doFrames that the timeline lacks are a group of their own only if it lacks most of the process's, as
// when a window draws in software, or a ring kept less of the timeline than of the slices.
static void leave_out_stray_do_frames(struct finder *finder)
{
    drawn_frame_list *list = &finder->frames.list;
    VEC_EACH (frame, list)
        process_of(finder, frame->task)->not_in_timeline += frame->kind == FRAME_CHOREOGRAPHER;
    size_t kept = 0;
    VEC_EACH (frame, list) {
        const struct drawing_process *process = process_of(finder, frame->task);
        if (frame->kind != FRAME_CHOREOGRAPHER || !process->in_timeline ||
            process->not_in_timeline > MAX(process->in_timeline, FEW_MISSING_FRAMES))
            list->items[kept++] = *frame;
    }
    finder->frames.not_in_timeline = list->count - kept;
    list->count = kept;
}

// ---- Frames from slices ----

static struct drawn_frame frame_between(const struct finder *finder, enum frame_kind kind, uint32_t task,
                                        uint64_t start_ns, uint64_t end_ns)
{
    return (struct drawn_frame){.kind = kind,
                                .task = task,
                                .slice = NOBODY,
                                .render_task = NOBODY,
                                .start_ns = start_ns,
                                .end_ns = end_ns,
                                .ui_start_ns = start_ns,
                                .ui_ns = end_ns - start_ns,
                                .budget_ns = frame_budget_at(&finder->budget, start_ns)};
}

// The UI thread waits until the render thread has begun, so each DrawFrame starts inside its doFrame. There
// is one for each window. Returns false if one was cut.
static bool attach_draws(const struct task *renderer, uint32_t index, struct drawn_frame *frame)
{
    uint64_t ui_end_ns = frame->end_ns;
    for (size_t i = FIRST_FROM(&renderer->slices, frame->start_ns);
         i < renderer->slices.count && renderer->slices.items[i].start_ns <= ui_end_ns; i++) {
        const struct slice *draw = &renderer->slices.items[i];
        if (!marker_is_draw_frame(draw->name))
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

// With no DrawFrame, a window that was asked to draw did so in software, or had nothing new to show.
static bool drew_in_software(const struct drawing_process *process, unsigned signs)
{
    return signs & SIGN_DRAW && (process->renderer == NOBODY || signs & SIGN_QUEUE_BUFFER);
}

// Where the recording shows no window drawing at all, as when a program writes these slices itself, a doFrame
// has the benefit of the doubt. But one whose phases have no traversal cannot have drawn.
static bool may_have_drawn_unseen(const struct finder *finder, uint32_t task, unsigned signs)
{
    return !finder->shows_drawing && !process_of(finder, task)->swaps &&
           task_is_main(&finder->timeline->tasks.items[task]) &&
           (signs & SIGN_TRAVERSAL || !(signs & SIGN_PHASE));
}

static void take_do_frame(struct finder *finder, struct drawn_frame frame)
{
    const struct task *tasks = finder->timeline->tasks.items;
    unsigned signs = do_frame_signs(&tasks[frame.task], frame.slice);
    const struct drawing_process *process = process_of(finder, frame.task);
    // One render thread serves all the UI threads of a process.
    bool owns_draws =
        signs & SIGN_DRAW || (task_is_main(&tasks[frame.task]) && !process->has_second_ui_thread);
    if (process->renderer != NOBODY && owns_draws &&
        !attach_draws(&tasks[process->renderer], process->renderer, &frame))
        return;
    bool drew = frame.render_task != NOBODY || drew_in_software(process, signs);
    frame.inferred = !drew && may_have_drawn_unseen(finder, frame.task, signs);
    frame.took_input = signs & SIGN_INPUT;
    if (drew || frame.inferred)
        add_frame(finder, frame);
    else
        VEC_PUSH(&finder->frames.undrawn, frame);
}

// `name` is NULL for Choreographer's.
static void find_slices(struct finder *finder, uint32_t index, const char *name)
{
    const struct task *task = &finder->timeline->tasks.items[index];
    uint64_t last_end_ns = 0; // one inside another is no second frame
    VEC_EACH (slice, &task->slices) {
        if (slice->start_ns < last_end_ns ||
            !(name ? marker_is_named(slice->name, name) : marker_is_do_frame(slice->name)))
            continue;
        // One that lacks its end, as when the app leaves a section open, has all the later ones inside it.
        if (!slice->whole)
            continue;
        last_end_ns = slice->end_ns;
        if (!timeline_selects(finder->timeline, slice->start_ns))
            continue;
        struct drawn_frame frame = frame_between(finder, name ? FRAME_SLICE : FRAME_CHOREOGRAPHER, index,
                                                 slice->start_ns, slice->end_ns);
        frame.slice = slice - task->slices.items;
        if (name)
            add_frame(finder, frame);
        else if (!id_table_intern(&finder->joined, map_pair(index, frame.slice), false))
            take_do_frame(finder, frame);
    }
}

// ---- Frames between swaps ----

static bool is_pause(const struct finder *finder, const struct drawn_frame *frame)
{
    const struct task *tasks = finder->timeline->tasks.items;
    uint64_t wall_ns = frame_wall_ns(frame);
    if (wall_ns < SHORTEST_PAUSE_NS)
        return false;
    for (uint32_t index = process_of(finder, frame->task)->first_task; index != NOBODY;
         index = finder->next_in_process[index]) {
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
        if (slice->whole && swap_is_slice(slice->name) &&
            (!swaps.count || slice->start_ns >= swaps.items[swaps.count - 1]))
            VEC_PUSH(&swaps, slice->end_ns);
    for (size_t i = 1; i < swaps.count; i++)
        VEC_PUSH(&intervals, swaps.items[i] - swaps.items[i - 1]);
    uint64_t usual_ns = durations_take_median(&intervals);

    for (size_t i = 1; i < swaps.count; i++) {
        struct drawn_frame frame =
            frame_between(finder, FRAME_SWAP, index, swaps.items[i - 1], swaps.items[i]);
        frame.budget_ns = frame_budget_of_swap(&finder->budget, frame.start_ns, usual_ns);
        if (!timeline_selects(finder->timeline, frame.start_ns) ||
            gap_index_meets(&finder->lost_markers, frame.start_ns, frame.end_ns))
            continue;
        if (is_pause(finder, &frame))
            VEC_PUSH(&finder->frames.pauses, frame);
        else
            add_frame(finder, frame);
    }
    VEC_FREE(&swaps);
}

struct frame_set *frame_set_find(const struct profile *profile)
{
    struct frame_options options = profile->framing;
    const struct timeline *timeline = &profile->timeline;
    struct finder finder = {.timeline = timeline,
                            .budget = frame_budget_find(timeline, options.budget_ns),
                            .lost_markers = gap_index_build(timeline, SOURCE_BIT(SOURCE_MARKERS)),
                            .next_in_process = xcalloc(timeline->tasks.count + 1, sizeof(uint32_t))};
    finder.frames.budget_origin = finder.budget.origin;
    finder.frames.budget_ns = finder.budget.usual_ns;
    for (uint32_t i = 0; i < timeline->tasks.count; i++)
        add_to_process(&finder, i);
    if (!options.slice)
        take_timeline(&finder);
    for (uint32_t i = 0; i < timeline->tasks.count; i++) {
        const struct task *task = &timeline->tasks.items[i];
        if (task->selected)
            find_slices(&finder, i, options.slice);
        if (task->selected && !options.slice && swaps_by_itself(task))
            find_swaps(&finder, i);
    }
    leave_out_stray_do_frames(&finder);
    frame_groups_make(&finder.frames, profile);
    id_table_free(&finder.joined);
    VEC_FREE(&finder.budget.periods);
    VEC_FREE(&finder.lost_markers);
    map_free_with_values(&finder.processes);
    free(finder.next_in_process);
    return xmemdup(&finder.frames, sizeof finder.frames);
}

// Most exports never ask, and finding them reads every slice.
const struct frame_set *profile_drawn_frames(const struct profile *profile)
{
    if (!profile->drawn_frames)
        ((struct profile *)profile)->drawn_frames = frame_set_find(profile);
    return profile->drawn_frames;
}

void frame_set_free(struct frame_set *frames)
{
    if (!frames)
        return;
    VEC_EACH (group, &frames->groups) {
        VEC_FREE(&group->walls);
        VEC_FREE(&group->overruns);
    }
    VEC_FREE(&frames->groups);
    VEC_FREE(&frames->apps);
    VEC_FREE(&frames->list);
    VEC_FREE(&frames->pauses);
    VEC_FREE(&frames->undrawn);
    free(frames);
}

// Sorts frames into groups, since percentiles over an app and a game together would describe neither.
#include "client/model/frames.h"

#include <string.h>

#include "client/model/frame_slices.h"
#include "client/model/lookup.h"
#include "common/base/text.h"

enum {
    // A wallpaper can draw more often than the app that is being scrolled over it.
    WEIGHT_OF_TOUCHED_FRAME = 4
};

// Why a recording may be about a process, from the weakest reason to the strongest.
enum relevance {
    RELEVANCE_DISPLAY,
    RELEVANCE_SYSTEM,
    RELEVANCE_UNTOUCHED_HOME,
    RELEVANCE_ANY,
    RELEVANCE_STARTED,
    RELEVANCE_TARGET,
};

struct candidate {
    struct frame_group group;
    enum relevance relevance;
    uint64_t weight;
    bool took_input;
    durations budgets; // of frames that have a deadline
    uint32_t place;    // before sorting
};

// Threads of unknown processes are kept apart.
static uint64_t key_of(const struct timeline *timeline, const struct drawn_frame *frame)
{
    uint32_t pid = timeline->tasks.items[frame->task].pid;
    return map_pair(pid ? pid : frame->task, frame->kind << 1 | !pid);
}

// system_server names the package that it launches, even if the app's own slices were not recorded.
static struct map find_started_processes(const struct timeline *timeline)
{
    static const char prefix[] = "launching: ";
    struct key_table packages = {0};
    VEC_EACH (slice, &timeline->async_slices)
        if (text_starts_with(slice->name, prefix) && timeline_selects(timeline, slice->start_ns))
            key_table_intern_text(&packages, slice->name + strlen(prefix));
    size_t launched = packages.keys.count;
    struct map started = {0};
    VEC_EACH (task, &timeline->tasks) {
        if (!task->selected || !task_is_main(task))
            continue;
        if (*task->process_name && key_table_intern_text(&packages, task->process_name) < launched)
            map_put(&started, task->pid, true);
        VEC_EACH (slice, &task->slices)
            if (slice_is_named(slice, "activityStart") && timeline_selects(timeline, slice->start_ns))
                map_put(&started, task->pid, true);
    }
    key_table_free(&packages);
    return started;
}

static enum relevance relevance_of(const struct profile *profile, const struct candidate *candidate,
                                   const struct map *started)
{
    const struct task *task = &profile->timeline.tasks.items[candidate->group.task];
    const char *name = task->process_name;
    if (candidate->group.kind == FRAME_DISPLAY)
        return RELEVANCE_DISPLAY;
    if (*name && strcmp(name, profile->origin.app) == 0)
        return RELEVANCE_TARGET;
    if (text_ends_with(name, ".systemui") || strcmp(name, "system_server") == 0)
        return RELEVANCE_SYSTEM;
    // The home screen animates whenever an app opens or closes.
    if (text_ends_with(name, "launcher") || text_ends_with(name, ".launcher3") ||
        strcmp(name, "com.miui.home") == 0)
        return candidate->took_input ? RELEVANCE_ANY : RELEVANCE_UNTOUCHED_HOME;
    return map_get(started, task->pid) ? RELEVANCE_STARTED : RELEVANCE_ANY;
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return a->relevance != b->relevance ? COMPARE(b->relevance, a->relevance)
           : a->weight != b->weight     ? COMPARE(b->weight, a->weight)
                                        : COMPARE(a->place, b->place);
}

static int compare_starts(const void *left, const void *right)
{
    const struct drawn_frame *a = left, *b = right;
    return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns)
           : a->task != b->task       ? COMPARE(a->task, b->task)
                                      : COMPARE(a->vsync_id, b->vsync_id);
}

static int compare_overruns(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

static void count_jank(struct candidate *candidate, const struct drawn_frame *frame)
{
    struct frame_group *group = &candidate->group;
    if (frame_has_overrun(frame))
        VEC_PUSH(&group->overruns, frame_overrun_ns(frame));
    if (frame->deadline_ns)
        VEC_PUSH(&candidate->budgets, frame->budget_ns);
    if (!group->layer || (!layer_activity(group->layer) && layer_activity(frame->layer)))
        group->layer = frame->layer;
    group->app_missed += (frame->jank & JANK(APP_DEADLINE_MISSED)) != 0;
    group->late += frame->present == FRAME_PRESENT(LATE);
    group->dropped += frame->present == FRAME_PRESENT(DROPPED);
    group->by_cause[frame->cause]++;
    for (unsigned kind = 0; kind < JANK_KIND_COUNT; kind++)
        group->by_kind[kind] += jank_has_kind(frame->jank, kind);
}

static void count_frame(struct candidate *candidate, const struct drawn_frame *frame)
{
    struct frame_group *group = &candidate->group;
    group->budget_ns = !group->count++ || group->budget_ns == frame->budget_ns ? frame->budget_ns : 0;
    if (!frame->untimed)
        VEC_PUSH(&group->walls, frame_wall_ns(frame));
    group->over_budget += frame->over_budget;
    group->inferred |= frame->inferred;
    candidate->took_input |= frame->took_input;
    if (frame_kind_is_from_timeline(frame->kind))
        count_jank(candidate, frame);
    // What only moves layers is the window manager, even where the recording does not name it.
    if (frame->kind != FRAME_TIMELINE || frame->has_buffer)
        candidate->weight += frame->took_input ? WEIGHT_OF_TOUCHED_FRAME : 1;
}

void frame_groups_make(struct frame_set *frames, const struct profile *profile)
{
    const struct timeline *timeline = &profile->timeline;
    VEC(struct candidate) candidates = {0};
    struct id_table places = {0};
    struct map started = find_started_processes(timeline);
    VEC_SORT(&frames->list, compare_starts);
    VEC_EACH (frame, &frames->list) {
        frame->group = id_table_intern(&places, key_of(timeline, frame), candidates.count);
        if (frame->group >= candidates.count)
            VEC_PUSH(&candidates,
                     ((struct candidate){{.task = frame->task, .kind = frame->kind}, .place = frame->group}));
        count_frame(&candidates.items[frame->group], frame);
    }
    VEC_EACH (pause, &frames->pauses) {
        uint32_t place = id_table_intern(&places, key_of(timeline, pause), candidates.count);
        if (place < candidates.count) {
            candidates.items[place].group.pauses++;
            candidates.items[place].group.paused_ns += frame_wall_ns(pause);
        }
    }

    VEC_EACH (candidate, &candidates)
        candidate->relevance = relevance_of(profile, candidate, &started);
    VEC_SORT(&candidates, compare_candidates);
    uint32_t *ranks = xcalloc(candidates.count + 1, sizeof *ranks);
    VEC_EACH (candidate, &candidates) {
        ranks[candidate->place] = frames->groups.count;
        VEC_SORT(&candidate->group.walls, compare_times);
        VEC_SORT(&candidate->group.overruns, compare_overruns);
        candidate->group.usual_budget_ns = durations_take_median(&candidate->budgets);
        VEC_PUSH(&frames->groups, candidate->group);
    }
    VEC_EACH (frame, &frames->list)
        frame->group = ranks[frame->group];
    free(ranks);
    map_free(&started);
    id_table_free(&places);
    VEC_FREE(&candidates);
}

// Sorts frames into groups, since percentiles over an app and a game together would describe neither.
#include "client/model/frames.h"

#include "client/model/frame_slices.h"
#include "client/model/lookup.h"

struct candidate {
    struct frame_group group;
    uint32_t rank;     // of its app
    durations budgets; // of frames that have a deadline
    uint32_t place;    // before sorting
};

// Threads of unknown processes are kept apart.
static uint64_t key_of(const struct timeline *timeline, const struct drawn_frame *frame)
{
    uint32_t pid = timeline->tasks.items[frame->task].pid;
    return map_pair(pid ? pid : frame->task, frame->kind << 1 | !pid);
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return a->rank != b->rank                 ? COMPARE(a->rank, b->rank)
           : a->group.count != b->group.count ? COMPARE(b->group.count, a->group.count)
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
    if (frame_kind_is_from_timeline(frame->kind))
        count_jank(candidate, frame);
}

void frame_groups_make(struct frame_set *frames, const struct profile *profile)
{
    const struct timeline *timeline = &profile->timeline;
    VEC(struct candidate) candidates = {0};
    struct id_table places = {0};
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

    frames->apps = app_ranks_find(profile, frames);
    struct id_table app_places = {0};
    VEC_EACH (app, &frames->apps)
        id_table_intern(&app_places, app->pid, app - frames->apps.items);
    VEC_EACH (candidate, &candidates)
        candidate->rank = candidate->group.kind == FRAME_DISPLAY
                              ? NOBODY
                              : id_table_intern(&app_places, timeline->tasks.items[candidate->group.task].pid,
                                                frames->apps.count);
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
    id_table_free(&app_places);
    id_table_free(&places);
    VEC_FREE(&candidates);
}

#include <math.h>
#include <string.h>

#include "client/analysis/diff/measure.h"
#include "client/analysis/explain/steps.h"
#include "client/model/frame_terms.h"
#include "client/model/lookup.h"
#include "client/text/spec_text.h"

// Groups of one name, as of an app that was started twice, are one figure.
struct named_group {
    durations walls, overruns; // the second have OVERRUN_ZERO added
    size_t judged, app_missed;
    uint64_t budget_ns;
    bool is_systems, is_bystanders;
    uint32_t usual, slowest; // the figures that have the splits of all its frames, and of the slowest tenth
};

#define OVERRUN_ZERO (UINT64_C(1) << 62)

// A group has the same name in every run, and no other group has it in any. What a study meets first goes
// without saying: a process's kind of frame, and on each side the target's process, whose name a new build
// may change.
static char *name_group(struct study *study, enum side side, const struct profile *profile,
                        const struct frame_group *group)
{
    char *process = frame_group_process(group, &profile->timeline);
    uint32_t id = key_table_intern_text(&study->names, process);
    bool has_target = *profile->origin.target && strcmp(profile->origin.target, WHOLE_SYSTEM) != 0;
    bool is_target = has_target && id_table_intern(&study->target_processes, side, id) == id;
    bool is_usual_kind =
        id_table_intern(&study->frame_kinds, is_target ? NOBODY : id, group->kind) == group->kind;
    char *name = xasprintf("%s%s%s%s", is_target ? "" : " of ", is_target ? "" : process,
                           is_usual_kind ? "" : ", ", is_usual_kind ? "" : frame_kind_name(group->kind));
    free(process);
    return name;
}

// The timeline's frames are of another kind, and so another figure, since they last until the GPU is done.
static void note_frame_origin(struct study *study, bool from_timeline)
{
    if (!study->has_frames_from[from_timeline] && study->has_frames_from[!from_timeline])
        VEC_PUSH(&study->notes,
                 xstrdup("some runs' frames are from the frame timeline and others' are inferred "
                         "from slices, and those are not compared with each other"));
    study->has_frames_from[from_timeline] = true;
}

static struct figure *observe(const struct measuring *run, const struct named_group *group,
                              enum figure_kind kind, char *name, struct observation observation)
{
    struct figure *figure = study_figure(run->study, kind, name, MEASURE_ITSELF);
    free(name);
    figure->is_systems = group->is_systems;
    bool is_new = !figure->runs[BEFORE].count && !figure->runs[AFTER].count;
    figure->is_bystanders = group->is_bystanders && (is_new || figure->is_bystanders);
    return study_observe(run->study, run->side, figure, observation, 0);
}

static const unsigned percents[] = {50, 90, 99};

// `whose` follows each figure's name.
static void measure_walls(const struct measuring *run, struct named_group *group, const char *whose,
                          bool is_main)
{
    VEC_SORT(&group->walls, compare_times);
    for (size_t i = 0; i < COUNT_OF(percents); i++) {
        struct figure *figure = observe(run, group, FIGURE_FRAMES, xasprintf("p%u%s", percents[i], whose),
                                        measure_percentile(&group->walls, percents[i], 0));
        figure->headline |= is_main && i == 0;
        if (i < 2)
            *(i ? &group->slowest : &group->usual) = figure->split;
        else
            figure->split = group->slowest;
    }
}

// An overrun is near 0 or below it, so its limit is a share of the time that a frame is allowed.
static void measure_jank(const struct measuring *run, struct named_group *group, const char *whose)
{
    VEC_SORT(&group->overruns, compare_times);
    for (size_t i = 0; group->overruns.count && i < COUNT_OF(percents); i++) {
        struct figure *figure =
            observe(run, group, FIGURE_JANK, xasprintf("overrun p%u%s", percents[i], whose),
                    measure_percentile(&group->overruns, percents[i], OVERRUN_ZERO));
        figure->scale = (double)group->budget_ns;
        figure->split = i ? group->slowest : group->usual;
    }
    double step = 100.0 / (double)group->judged, share = step * (double)group->app_missed;
    struct figure *figure = observe(run, group, FIGURE_JANK, xasprintf("missed deadlines%s", whose),
                                    (struct observation){share, step * fmax(share, step), step});
    figure->unit = "percent";
    figure->split = group->slowest;
}

static void find_whose(struct named_group *named, const struct explanation *explanation,
                       const struct frame_group *group)
{
    const struct app_rank *app = explanation->app, *own = NULL;
    VEC_EACH (rank, &explanation->frames->apps)
        if (rank->pid == explanation->profile->timeline.tasks.items[group->task].pid)
            own = rank;
    // What only moves layers, as the window manager does, has no rank.
    named->is_systems = app && own != app && (!own || own->reason <= APP_IS_IDLE_HOME);
    // Of an app that was started twice, either process may be the one that counts.
    named->is_bystanders = app && !named->is_systems &&
                           app_rank_is_bystander(explanation->profile, app, own) &&
                           (!named->walls.count || named->is_bystanders);
}

static void add_group(struct named_group *named, const struct frame_group *group)
{
    VEC_EACH (wall_ns, &group->walls)
        VEC_PUSH(&named->walls, *wall_ns);
    if (group->kind != FRAME_TIMELINE)
        return;
    VEC_EACH (overrun_ns, &group->overruns)
        VEC_PUSH(&named->overruns, OVERRUN_ZERO + *overrun_ns);
    named->judged += group->count;
    named->app_missed += group->app_missed;
    named->budget_ns = group->usual_budget_ns;
}

// A frame of the timeline lasts until the GPU is done, and what its threads do meanwhile is not the cause.
static void split_frame(struct measuring *run, const struct drawn_frame *frame, uint32_t figure)
{
    struct drawn_frame work = *frame;
    if (frame->kind == FRAME_TIMELINE && frame->render_task != NOBODY)
        work.end_ns =
            MIN(frame->end_ns, MAX(frame->start_ns, MAX(frame_ui_end_ns(frame), frame->render_end_ns)));
    struct slow_span span = {0};
    spans_add_frame_intervals(&span, &work);
    measure_split(run, &span.intervals, figure);
    if (work.end_ns < frame->end_ns)
        measure_add_part(run, measure_scope(run, NOBODY, figure), measure_gpu_activity(run),
                         frame->end_ns - work.end_ns);
    VEC_FREE(&span.intervals);
}

static void add_to_splits(struct measuring *run, const struct named_group *group,
                          const struct drawn_frame *frame)
{
    split_frame(run, frame, group->usual);
    if (frame_wall_ns(frame) >= durations_percentile(&group->walls, percents[1]))
        split_frame(run, frame, group->slowest);
}

void measure_frames(struct measuring *run)
{
    const struct frame_set *frames = run->explanation->frames;
    struct key_table names = {0};
    VEC(struct named_group) by_name = {0};
    uint32_t *name_of_group = xcalloc(frames->groups.count + 1, sizeof *name_of_group);
    if (frames->groups.count)
        note_frame_origin(run->study, frame_kind_is_from_timeline(frames->groups.items[0].kind));
    VEC_EACH (group, &frames->groups) {
        if (!group->walls.count)
            continue;
        char *name = name_group(run->study, run->side, run->profile, group);
        uint32_t id = name_of_group[group - frames->groups.items] = key_table_intern_text(&names, name);
        VEC_EXTEND_TO(&by_name, id);
        find_whose(&by_name.items[id], run->explanation, group);
        add_group(&by_name.items[id], group);
        free(name);
    }
    for (size_t id = 0; id < by_name.count; id++) {
        measure_walls(run, &by_name.items[id], key_table_text(&names, id), id == 0);
        if (by_name.items[id].judged)
            measure_jank(run, &by_name.items[id], key_table_text(&names, id));
    }
    VEC_EACH (frame, &frames->list)
        if (by_name.count && run->study->with_splits && !frame->untimed && frame_has_work(frame) &&
            run->explanation->is_examined[frame->task])
            add_to_splits(run, &by_name.items[name_of_group[frame->group]], frame);
    VEC_EACH (group, &by_name) {
        VEC_FREE(&group->walls);
        VEC_FREE(&group->overruns);
    }
    VEC_FREE(&by_name);
    key_table_free(&names);
    free(name_of_group);
}

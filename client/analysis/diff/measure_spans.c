#include <math.h>
#include <string.h>

#include "client/analysis/diff/study.h"
#include "client/model/frame_terms.h"
#include "client/model/lookup.h"
#include "client/text/spec_text.h"

#define UNNAMED_MESSAGE "[unnamed]"

struct moments {
    double count, sum, squares;
};

// A message's figure is its mean wall time, so that it does not depend on how many a run happened to handle.
static void measure_messages(struct study *study, enum side side, const struct timeline *timeline)
{
    struct key_table names = {0};
    VEC(struct moments) by_name = {0};
    VEC_EACH (turn, &timeline->turns) {
        if (!timeline_selects_task(timeline, turn->task, turn->start_ns))
            continue;
        uint32_t id = key_table_intern_text(&names, *turn->name ? turn->name : UNNAMED_MESSAGE);
        VEC_EXTEND_TO(&by_name, id);
        double wall = (double)(turn->end_ns - turn->start_ns);
        by_name.items[id].count++;
        by_name.items[id].sum += wall;
        by_name.items[id].squares += wall * wall;
    }
    for (size_t id = 0; id < by_name.count; id++) {
        struct moments all = by_name.items[id];
        double mean = all.sum / all.count;
        double variance =
            all.count > 1 ? fmax(0, all.squares - all.sum * mean) / (all.count - 1) / all.count : NAN;
        study_observe(study, side, FIGURE_MESSAGE, key_table_text(&names, id),
                      (struct observation){mean, variance, 0}, all.sum);
    }
    VEC_FREE(&by_name);
    key_table_free(&names);
}

// A percentile's rank varies as a binomial count does, so the times one deviation to each side give its own.
static double percentile_variance(const uint64_t *sorted, size_t count, double share)
{
    double rank = share * (double)count, deviation = sqrt(rank * (1 - share));
    double low = floor(rank - deviation), high = ceil(rank + deviation);
    return low < 1 || high > (double)count
               ? NAN
               : pow((double)(sorted[(size_t)high - 1] - sorted[(size_t)low - 1]) / 2, 2);
}

// `whose` follows each percentile's name.
static void measure_percentiles(struct study *study, enum side side, const durations *sorted,
                                const char *whose, bool is_main)
{
    static const unsigned percents[] = {50, 90, 99};
    for (size_t i = 0; i < COUNT_OF(percents); i++) {
        struct observation observation = {
            (double)durations_percentile(sorted, percents[i]),
            percentile_variance(sorted->items, sorted->count, percents[i] / 100.0), 0};
        char *name = xasprintf("p%u%s", percents[i], whose);
        study_observe(study, side, FIGURE_FRAMES, name, observation, 0)->headline |= is_main && i == 0;
        free(name);
    }
}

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

// Groups of one name, as of an app that was started twice, are one figure.
static void measure_frames(struct study *study, enum side side, const struct profile *profile,
                           const struct frame_set *frames)
{
    struct key_table names = {0};
    VEC(durations) by_name = {0};
    if (frames->groups.count)
        note_frame_origin(study, frame_kind_is_from_timeline(frames->groups.items[0].kind));
    VEC_EACH (group, &frames->groups) {
        if (!group->walls.count)
            continue;
        char *name = name_group(study, side, profile, group);
        uint32_t id = key_table_intern_text(&names, name);
        VEC_EXTEND_TO(&by_name, id);
        VEC_EACH (wall_ns, &group->walls)
            VEC_PUSH(&by_name.items[id], *wall_ns);
        free(name);
    }
    for (size_t id = 0; id < by_name.count; id++) {
        VEC_SORT(&by_name.items[id], compare_times);
        measure_percentiles(study, side, &by_name.items[id], key_table_text(&names, id), id == 0);
        VEC_FREE(&by_name.items[id]);
    }
    VEC_FREE(&by_name);
    key_table_free(&names);
}

void measure_spans(struct study *study, enum side side, const struct profile *profile)
{
    measure_messages(study, side, &profile->timeline);
    measure_frames(study, side, profile, profile_drawn_frames(profile));
}

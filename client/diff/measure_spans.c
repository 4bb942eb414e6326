#include <math.h>
#include <string.h>

#include "client/diff/measures.h"
#include "client/formats/spec_text.h"
#include "client/profile/lookup.h"
#include "client/profile/startup.h"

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
        if (id >= by_name.count)
            VEC_PUSH(&by_name, (struct moments){0});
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

// `process` is empty for the target's.
static void measure_frames(struct study *study, enum side side, const struct frame_set *frames,
                           const char *process, bool is_main)
{
    const struct {
        const char *name;
        double share;
        uint64_t ns;
    } percentiles[] = {
        {"p50", 0.5, frames->p50_ns}, {"p90", 0.9, frames->p90_ns}, {"p99", 0.99, frames->p99_ns}};
    VEC(uint64_t) times = {0};
    VEC_EACH (frame, &frames->list)
        VEC_PUSH(&times, frame_wall_ns(frame));
    VEC_SORT(&times, compare_times);
    for (size_t i = 0; times.count && i < COUNT_OF(percentiles); i++) {
        struct observation observation = {(double)percentiles[i].ns,
                                          percentile_variance(times.items, times.count, percentiles[i].share),
                                          0};
        char *name = xasprintf("%s%s%s", percentiles[i].name, *process ? " of " : "", process);
        study_observe(study, side, FIGURE_FRAMES, name, observation, 0)->headline |= is_main && i == 0;
        free(name);
    }
    VEC_FREE(&times);
}

// Taken together, a wallpaper that drew more often would look like an app that drew more slowly.
static void measure_frames_by_process(struct study *study, enum side side, const struct timeline *timeline,
                                      const struct frame_set *frames)
{
    struct key_table names = {0};
    VEC(struct frame_set) sets = {0};
    size_t most = 0;
    VEC_EACH (frame, &frames->list) {
        uint32_t id = key_table_intern_text(&names, timeline->tasks.items[frame->task].process_name);
        while (id >= sets.count)
            VEC_PUSH(&sets, (struct frame_set){0});
        VEC_PUSH(&sets.items[id].list, *frame);
        most = MAX(most, sets.items[id].list.count);
    }
    for (size_t id = 0; id < sets.count; id++) {
        struct frame_set *set = &sets.items[id];
        frame_set_sum_up(set);
        measure_frames(study, side, set, key_table_text(&names, id), set->list.count == most);
        frame_set_free(set);
    }
    VEC_FREE(&sets);
    key_table_free(&names);
}

static struct figure *observe_phase(struct study *study, enum side side, struct startup_phase phase)
{
    double ns = (double)(phase.end_ns - phase.start_ns);
    return study_observe(study, side, FIGURE_STARTUP, phase.name, (struct observation){ns, NAN, 0}, ns);
}

// One that never finished would look quick, and a warm one is another thing than a cold one.
static void measure_startup(struct study *study, enum side side, const struct startup *startup)
{
    if (startup->task == NOBODY || startup->end == STARTUP_UNFINISHED)
        return;
    const char *name = startup->from_birth ? "whole start-up" : "whole start-up, of a running process";
    observe_phase(study, side, (struct startup_phase){name, startup->start_ns, startup->end_ns})->headline =
        true;
    for (size_t i = 0; i < startup->phase_count; i++)
        observe_phase(study, side, startup->phases[i]);
}

void measure_spans(struct study *study, enum side side, const struct profile *profile)
{
    struct frame_set frames = frame_set_find(profile, profile->framing);
    struct startup startup = startup_find(profile, &frames);
    measure_messages(study, side, &profile->timeline);
    if (!*profile->origin.target || strcmp(profile->origin.target, WHOLE_SYSTEM) == 0)
        measure_frames_by_process(study, side, &profile->timeline, &frames);
    else
        measure_frames(study, side, &frames, "", true);
    measure_startup(study, side, &startup);
    frame_set_free(&frames);
}

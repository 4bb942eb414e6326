#include "client/analysis/explain/game_messages.h"

#include "client/model/frame_budget.h"
#include "client/model/lookup.h"
#include "common/base/clock.h"

// A longer poll slept, as an app's does between frames.
#define LONGEST_BUSY_POLL_NS NS_PER_MS

// The turns of one thread that follow one another with no sleep between them.
struct streak {
    struct turn span;
    durations walls;
};

// The length of the turn that a random moment is in, at the median. A frame can have short turns beside it.
static uint64_t usual_turn_ns(durations *walls)
{
    uint64_t total_ns = 0, sum_ns = 0;
    VEC_SORT(walls, compare_times);
    VEC_EACH (wall_ns, walls)
        total_ns += *wall_ns;
    VEC_EACH (wall_ns, walls)
        if ((sum_ns += *wall_ns) >= total_ns / 2)
            return *wall_ns;
    return 0;
}

// Moves the streak's turns to `in_step` if the thread was showing frames in them.
static void end_streak(struct streak *streak, struct render_loops *finder, durations *in_step)
{
    turn_list loops = {0}, rest = {0};
    if (streak->walls.count > 1)
        render_loops_split(finder, streak->span, &loops, &rest);
    for (size_t i = 0; loops.count && i < streak->walls.count; i++)
        if (streak->walls.items[i] <= LONGEST_PERIOD_NS)
            VEC_PUSH(in_step, streak->walls.items[i]);
    VEC_FREE(&streak->walls);
    VEC_FREE(&loops);
    VEC_FREE(&rest);
}

uint64_t *game_messages_thresholds(const struct profile *profile, struct render_loops *finder,
                                   uint64_t threshold_ns)
{
    const struct timeline *timeline = &profile->timeline;
    size_t count = timeline->tasks.count;
    struct streak *streaks = xcalloc(count + 1, sizeof *streaks);
    durations *in_step = xcalloc(count + 1, sizeof *in_step);
    VEC_EACH (turn, &timeline->turns) {
        struct streak *streak = &streaks[turn->task];
        if (turn->start_ns > streak->span.end_ns + LONGEST_BUSY_POLL_NS)
            end_streak(streak, finder, &in_step[turn->task]);
        if (!streak->walls.count)
            streak->span = *turn;
        streak->span.end_ns = turn->end_ns;
        VEC_PUSH(&streak->walls, turn->end_ns - turn->start_ns);
    }
    uint64_t *thresholds = xcalloc(count + 1, sizeof *thresholds);
    for (size_t task = 0; task < count; task++) {
        end_streak(&streaks[task], finder, &in_step[task]);
        // It draws an app's views back to back only when it is behind.
        bool draws_views = strcmp(timeline->tasks.items[task].name, "RenderThread") == 0;
        uint64_t usual_ns = draws_views ? 0 : usual_turn_ns(&in_step[task]);
        thresholds[task] = MAX(threshold_ns, usual_ns + threshold_ns / 2);
        VEC_FREE(&in_step[task]);
    }
    free(streaks);
    free(in_step);
    return thresholds;
}

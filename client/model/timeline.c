#include "client/model/timeline.h"

void timeline_free(struct timeline *timeline)
{
    VEC_EACH (task, &timeline->tasks) {
        spans_free(&task->states);
        VEC_FREE(&task->slices);
        VEC_FREE(&task->calls_made);
    }
    VEC_EACH (cpu, &timeline->cpus) {
        VEC_FREE(&cpu->frequency);
        VEC_FREE(&cpu->lower_limit);
        VEC_FREE(&cpu->upper_limit);
        VEC_FREE(&cpu->idleness);
        VEC_FREE(&cpu->steps_khz);
        spans_free(&cpu->runs);
    }
    VEC_EACH (counter, &timeline->counters)
        VEC_FREE(&counter->points);
    VEC_FREE(&timeline->tasks);
    VEC_FREE(&timeline->cpus);
    VEC_FREE(&timeline->turns);
    VEC_FREE(&timeline->calls);
    VEC_FREE(&timeline->async_slices);
    VEC_FREE(&timeline->instants);
    VEC_FREE(&timeline->counters);
    VEC_FREE(&timeline->gaps);
    VEC_FREE(&timeline->expected_frames);
    VEC_FREE(&timeline->actual_frames);
    VEC_FREE(&timeline->processes);
    VEC_FREE(&timeline->unfinished_turns);
    VEC_FREE(&timeline->render_loops);
    VEC_FREE(&timeline->lock_waits);
    VEC_FREE(&timeline->memory_kills);
}

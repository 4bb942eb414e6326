#include "client/load/assembly/wait_ends.h"

#include "client/model/lookup.h"

void wait_ends_correct(struct profile *profile)
{
    struct profile_samples *samples = &profile->samples;
    for (size_t row = 0; row < samples->count; row++) {
        if (!profile->events.items[samples->event[row]].off_cpu)
            continue;
        const span_list *states = &profile->timeline.tasks.items[samples->thread[row]].states;
        uint64_t start_ns = samples->time_ns[row];
        for (size_t i = FIRST_FROM(states, start_ns + 1);
             i < states->count && states->items[i].start_ns - start_ns < samples->weight[row]; i++)
            if (states->items[i].state == TASK_RUNNING)
                samples->weight[row] = states->items[i].start_ns - start_ns;
    }
}

#include "client/model/counters.h"

#include "client/model/lookup.h"

bool counter_is_selected(const struct timeline *timeline, const struct counter *counter)
{
    if (counter->kind != COUNTER_RESOURCE)
        return counter->kind == COUNTER_TEMPERATURE || timeline_selects_process(timeline, counter->pid);
    // A last reading would otherwise hold for ever.
    if (counter->task == NOBODY)
        return timeline_selects_process(timeline, counter->pid) &&
               timeline->tasks.items[counter->leader].process_died_ns >= timeline->from_ns;
    const struct task *task = &timeline->tasks.items[counter->task];
    return task->selected && task->died_ns >= timeline->from_ns;
}

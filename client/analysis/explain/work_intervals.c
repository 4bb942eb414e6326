#include "client/analysis/explain/work_intervals.h"

#include "client/analysis/explain/splitter.h"
#include "client/model/lookup.h"

struct gathering {
    const struct explanation *explanation;
    uint32_t task;
    interval_list list;
};

static void add(struct gathering *gathering, uint64_t start_ns, uint64_t end_ns)
{
    const struct timeline *timeline = &gathering->explanation->profile->timeline;
    struct interval interval = {MAX(start_ns, timeline->from_ns), MIN(end_ns, timeline->to_ns),
                                gathering->task};
    struct interval *last = gathering->list.count ? &gathering->list.items[gathering->list.count - 1] : NULL;
    if (interval.start_ns >= interval.end_ns)
        return;
    if (last && interval.start_ns == last->end_ns)
        last->end_ns = interval.end_ns;
    else
        VEC_PUSH(&gathering->list, interval);
}

void intervals_merge(interval_list *intervals)
{
    VEC_SORT(intervals, compare_times);
    size_t kept = 0;
    VEC_EACH (interval, intervals) {
        struct interval *last = kept ? &intervals->items[kept - 1] : NULL;
        if (last && interval->start_ns <= last->end_ns)
            last->end_ns = MAX(last->end_ns, interval->end_ns);
        else
            intervals->items[kept++] = *interval;
    }
    intervals->count = kept;
}

// One that has no end may only have been left open.
static void add_slices(struct gathering *gathering, const struct task *task, bool takes_all)
{
    uint64_t last_end_ns = 0;
    VEC_EACH (slice, &task->slices) {
        if (!slice->whole || slice->start_ns < last_end_ns ||
            !(takes_all || slice_names_is_work(&gathering->explanation->splitter->slice_names, task, slice)))
            continue;
        add(gathering, slice->start_ns, slice->end_ns);
        last_end_ns = slice->end_ns;
    }
}

static void add_own_work(struct gathering *gathering, const struct task *task, const turn_list *turns)
{
    const struct timeline *timeline = &gathering->explanation->profile->timeline;
    VEC_EACH (turn, turns)
        add(gathering, turn->start_ns, turn->end_ns);
    VEC_EACH (id, &task->calls_made)
        if (timeline->calls.items[*id].outcome == CALL_COMPLETED)
            add(gathering, timeline->calls.items[*id].sent_ns, timeline->calls.items[*id].end_ns);
}

static void add_time_awake(struct gathering *gathering, const struct task *task)
{
    SPAN_EACH (state, &task->states, 0)
        if (state->state != TASK_SLEEPING)
            add(gathering, state->start_ns, state->end_ns);
}

static void leave_out(interval_list *list, const struct slow_span *span)
{
    size_t first = FIRST_FROM(list, span->start_ns);
    for (size_t i = first - MIN(first, 1); i < list->count && list->items[i].start_ns < span->end_ns; i++) {
        struct interval *interval = &list->items[i];
        if (interval->start_ns < span->start_ns)
            interval->end_ns = MIN(interval->end_ns, span->start_ns);
        else
            interval->end_ns = interval->start_ns;
    }
}

interval_list work_intervals_find(const struct explanation *explanation, uint32_t id, const turn_list *turns,
                                  bool is_busy)
{
    const struct task *task = &explanation->profile->timeline.tasks.items[id];
    struct gathering gathering = {explanation, .task = id};
    bool is_main = turns;
    add_slices(&gathering, task, is_main);
    if (is_main)
        add_own_work(&gathering, task, turns);
    if (is_main || is_busy)
        add_time_awake(&gathering, task);
    VEC_EACH (wait, &sampled_task(&explanation->splitter->sampled, id)->waiting)
        if (wait->stack->clues & (is_main ? CLUE_LOCK | CLUE_DISK | CLUE_BINDER : CLUE_LOCK))
            add(&gathering, wait->time_ns, wait->time_ns + wait->wait_ns);
    intervals_merge(&gathering.list);
    for (size_t i = 0; is_main && explanation->counts[SPAN_STARTUP].slow && i < explanation->spans.count;
         i++) {
        const struct slow_span *span = &explanation->spans.items[i];
        if (span->kind == SPAN_STARTUP && span->slow && span->task == id)
            leave_out(&gathering.list, span);
    }
    return gathering.list;
}

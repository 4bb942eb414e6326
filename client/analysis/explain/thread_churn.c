// An app that starts a thread for each task pays for each, and no one of them is slow.
#include "client/analysis/explain/steps.h"
#include "client/model/lookup.h"
#include "common/base/clock.h"

enum {
    FEWEST_THREADS = 20,
    FEWEST_IN_A_SECOND = 1,
};

// About what it takes to make and end one of ART's threads on a phone.
#define HARM_OF_A_THREAD_NS NS_PER_MS

static bool came_and_went(const struct explanation *explanation, const struct task *task)
{
    const struct timeline *timeline = &explanation->profile->timeline;
    return explanation->is_examined[task - timeline->tasks.items] && !task_is_main(task) && task->born_ns &&
           timeline_selects(timeline, task->born_ns) && task->died_ns > task->born_ns &&
           task->died_ns != NEVER_NS;
}

static int compare_ids(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

// Where the thread in the middle was started, which stands for the others.
static struct cause starting_place(struct explanation *explanation, const struct task *task)
{
    struct cause place = cause_blank(PART_RUNNING, task->creator - 1);
    if (place.task != NOBODY) {
        const struct task *creator = &explanation->profile->timeline.tasks.items[place.task];
        place.section = slice_names_read(&explanation->splitter->slice_names, creator,
                                         task_slice_at(creator, task->born_ns))
                            .section;
    }
    return place;
}

// Its time is what the threads ran for.
static void add_finding(struct explanation *explanation, const uint64_t *pairs, size_t count)
{
    const struct task *tasks = explanation->profile->timeline.tasks.items;
    struct finding *finding = findings_add(explanation, FINDING_THREAD_CHURN, SPAN_REPEATED);
    struct interval longest = {0};
    for (size_t i = 0; i < count; i++) {
        uint32_t id = pairs[i];
        const struct task *task = &tasks[id];
        uint64_t before_ns = finding->ns;
        SPAN_EACH (state, &task->states, 0) {
            if (state->state != TASK_RUNNING || state->start_ns < task->born_ns)
                continue;
            splitter_split(explanation->splitter, &finding->split, id, state->start_ns, state->end_ns);
            finding->ns += state->end_ns - state->start_ns;
        }
        VEC_PUSH(&finding->threads, (struct thread_share){id, finding->ns - before_ns});
        if (task->died_ns - task->born_ns > longest.end_ns - longest.start_ns)
            longest = (struct interval){task->born_ns, task->died_ns, id};
    }
    finding->count = count;
    finding->harm = (double)(count * HARM_OF_A_THREAD_NS);
    finding->subject = starting_place(explanation, &tasks[(uint32_t)pairs[count / 2]]);
    struct slow_span example = {SPAN_REPEATED,  "",
                                longest.task,   longest.start_ns,
                                longest.end_ns, .wall_ns = longest.end_ns - longest.start_ns};
    VEC_PUSH(&example.intervals, longest);
    findings_set_example(explanation, finding, example, 0);
}

void thread_churn_add_findings(struct explanation *explanation)
{
    const task_list *tasks = &explanation->profile->timeline.tasks;
    VEC(uint64_t) pairs = {0}; // of a role and a task
    VEC_EACH (task, tasks)
        if (came_and_went(explanation, task))
            VEC_PUSH(&pairs,
                     map_pair(explanation->splitter->roles[task - tasks->items], task - tasks->items));
    VEC_SORT(&pairs, compare_ids);
    for (size_t first = 0, end; first < pairs.count; first = end) {
        uint64_t earliest_ns = NEVER_NS, latest_ns = 0, first_death_ns = NEVER_NS;
        for (end = first; end < pairs.count && pairs.items[end] >> 32 == pairs.items[first] >> 32; end++) {
            const struct task *task = &tasks->items[(uint32_t)pairs.items[end]];
            earliest_ns = MIN(earliest_ns, task->born_ns);
            latest_ns = MAX(latest_ns, task->born_ns);
            first_death_ns = MIN(first_death_ns, task->died_ns);
        }
        // A pool's threads are all there before the first of them ends.
        if (end - first >= FEWEST_THREADS && first_death_ns < latest_ns &&
            end - first >= (latest_ns - earliest_ns) / NS_PER_SECOND * FEWEST_IN_A_SECOND)
            add_finding(explanation, pairs.items + first, end - first);
    }
    VEC_FREE(&pairs);
}

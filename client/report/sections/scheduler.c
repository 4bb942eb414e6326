// The report's scheduler section: how long each selected thread ran, waited for a CPU, and slept.
#include "client/report/sections/parts.h"

struct thread_times {
    const struct task *task;
    struct state_times times;
};

struct scheduler_facts {
    VEC(struct thread_times) threads;
    struct state_times all;
    bool tells_sleeps_apart; // a thread's own switch records do not
};

static int compare_threads(const void *left, const void *right)
{
    const struct thread_times *a = left, *b = right;
    int order = COMPARE(b->times.in[TASK_RUNNING], a->times.in[TASK_RUNNING]);
    return order ? order : COMPARE(a->task, b->task);
}

static void *gather(const struct profile *profile)
{
    const struct timeline *timeline = &profile->timeline;
    struct scheduler_facts gathered = {.tells_sleeps_apart = timeline_has(timeline, SOURCE_SCHEDULER)};
    VEC_EACH (task, &timeline->tasks) {
        if (!task->selected || !task->states.count)
            continue;
        // Before its first span and after its last, it may not have existed.
        uint64_t from_ns = MAX(timeline->from_ns, task->states.items[0].start_ns);
        uint64_t to_ns = MIN(timeline->to_ns, task->states.items[task->states.count - 1].end_ns);
        struct thread_times thread = {task, task_state_times(task, from_ns, to_ns)};
        if (from_ns < to_ns)
            VEC_PUSH(&gathered.threads, thread);
        state_times_add(&gathered.all, &thread.times);
    }
    VEC_SORT(&gathered.threads, compare_threads);
    return gathered.threads.count ? xmemdup(&gathered, sizeof gathered) : NULL;
}

static char *headline(const void *gathered)
{
    const struct scheduler_facts *facts = gathered;
    return xasprintf(COUNTED " ran for %s, and waited %s for a CPU",
                     COUNT_OF_NOUN(facts->threads.count, "thread"),
                     format_duration(facts->all.in[TASK_RUNNING]).text,
                     format_duration(facts->all.in[TASK_RUNNABLE]).text);
}

static void print(const void *gathered, struct section_page page)
{
    const struct scheduler_facts *facts = gathered;
    struct table table = TABLE_OF("CPU", "Runnable", "Sleeping", "Uninterruptible");
    if (facts->all.unknown)
        table_add_column(&table, "Unknown", ALIGN_RIGHT);
    table_add_column(&table, "Process", ALIGN_LEFT);
    table_add_column(&table, "Thread", ALIGN_LEFT);
    for (size_t i = 0; i < page_rows(page, facts->threads.count); i++) {
        const struct thread_times *thread = &facts->threads.items[i];
        for (size_t state = 0; state < TASK_STATE_COUNT; state++) {
            if (state == TASK_UNINTERRUPTIBLE && !facts->tells_sleeps_apart)
                table_add_cell(&table, "-");
            else
                cell_duration(&table, thread->times.in[state]);
        }
        if (facts->all.unknown)
            cell_duration(&table, thread->times.unknown);
        table_add_cell(&table, thread->task->process_name);
        cell_task(&table, thread->task);
    }
    page_table(page, &table, facts->threads.count);
}

static json_t *json(const void *gathered)
{
    const struct scheduler_facts *facts = gathered;
    json_t *scheduler = json_object();
    set_state_times(scheduler, &facts->all);
    json_t *threads = set_array(scheduler, "threads");
    VEC_EACH (thread, &facts->threads) {
        json_t *object = append_object(threads);
        set_task(object, thread->task);
        set_state_times(object, &thread->times);
        set_known_number(object, "uninterruptible_ns", facts->tells_sleeps_apart,
                         thread->times.in[TASK_UNINTERRUPTIBLE]);
    }
    return scheduler;
}

static void release(void *gathered)
{
    VEC_FREE(&((struct scheduler_facts *)gathered)->threads);
    free(gathered);
}

const struct section scheduler_section = {"scheduler", gather, headline, print, json, release};

// The report's scheduler section: how long each selected thread ran, waited for a CPU, and slept.
#include "client/report/sections/section.h"
#include "common/base/text.h"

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

static char *headline(const struct scheduler_facts *facts)
{
    char *line = xasprintf(COUNTED " ran for %s", COUNT_OF_NOUN(facts->threads.count, "thread"),
                           format_duration(facts->all.in[TASK_RUNNING]).text);
    // None at all means that the file does not tell.
    if (facts->all.in[TASK_RUNNABLE])
        text_append(&line, ", and waited %s for a CPU", format_duration(facts->all.in[TASK_RUNNABLE]).text);
    return line;
}

static struct value uninterruptible_ns(const struct scheduler_facts *facts, const struct thread_times *thread)
{
    return KNOWN_IF(facts->tells_sleeps_apart, thread->times.in[TASK_UNINTERRUPTIBLE]);
}

static void thread_columns(struct cells *out, const void *row)
{
    const struct thread_times *thread = row;
    const struct scheduler_facts *facts = out->context;
    TEXT_COLUMN("Process", UNIT_WORDS, thread->task->process_name);
    COLUMNS_OF(task_columns, out->title, thread->task);
    COLUMN("cpu_ns", "CPU", UNIT_NS, thread->times.in[TASK_RUNNING]);
    COLUMN("runnable_ns", "Runnable", UNIT_NS, thread->times.in[TASK_RUNNABLE]);
    FIELD("blocked_ns", UNIT_NS, state_times_blocked(&thread->times));
    TEXT_COLUMN("Sleeping", UNIT_NS, thread->times.in[TASK_SLEEPING]);
    TEXT_COLUMN("Uninterruptible", UNIT_NS, uninterruptible_ns(facts, thread));
    COLUMN("unknown_ns", facts->all.unknown ? "Unknown" : NULL, UNIT_NS, thread->times.unknown);
    FIELD("uninterruptible_ns", UNIT_NS, uninterruptible_ns(facts, thread));
}

static void contents(struct cells *out, const void *gathered)
{
    const struct scheduler_facts *facts = gathered;
    FIELDS_OF(state_columns, &facts->all);
    TABLE("threads", "Thread", ROWS(&facts->threads, thread_columns, facts));
}

void scheduler_section(const struct profile *profile, struct section_output *output)
{
    const struct timeline *timeline = &profile->timeline;
    struct scheduler_facts facts = {.tells_sleeps_apart = timeline_has(timeline, SOURCE_SCHEDULER)};
    VEC_EACH (task, &timeline->tasks) {
        if (!task->selected || !task->states.count)
            continue;
        // Before its first span and after its last, it may not have existed.
        uint64_t from_ns = MAX(timeline->from_ns, spans_start(&task->states));
        uint64_t to_ns = MIN(timeline->to_ns, task->states.end_ns);
        struct thread_times thread = {task, task_state_times(task, from_ns, to_ns)};
        if (from_ns < to_ns)
            VEC_PUSH(&facts.threads, thread);
        state_times_add(&facts.all, &thread.times);
    }
    VEC_SORT(&facts.threads, compare_threads);
    if (facts.threads.count)
        section_write(output, headline(&facts), contents, &facts);
    VEC_FREE(&facts.threads);
}

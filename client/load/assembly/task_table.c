#include "client/load/assembly/task_table.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/recording/process_name.h"

// Recorders learn of a birth in different ways, and /proc counts in ticks of 10 ms.
#define BIRTH_TOLERANCE_NS (20 * NS_PER_MS)

static id_list *holders_of(struct task_table *table, uint32_t tid)
{
    uint32_t place = id_table_intern(&table->places, tid, table->holders.count);
    VEC_EXTEND_TO(&table->holders, place);
    return &table->holders.items[place];
}

static uint32_t add_row(struct task_table *table, uint32_t tid, uint64_t time_ns)
{
    uint32_t task = table->lives.count;
    VEC_PUSH(&table->lives, (struct task_life){.first_ns = time_ns, .last_ns = time_ns, .creator = NOBODY});
    VEC_PUSH(&table->timeline->tasks,
             (struct task){.tid = tid, .name = "", .process_name = "", .died_ns = NEVER_NS});
    return task;
}

static uint32_t add_task(struct task_table *table, uint32_t tid, uint64_t time_ns)
{
    uint32_t task = add_row(table, tid, time_ns);
    id_list *holders = holders_of(table, tid);
    VEC_PUSH(holders, task);
    return task;
}

static uint32_t replace_task(struct task_table *table, uint32_t task, uint64_t time_ns)
{
    uint32_t tid = table->timeline->tasks.items[task].tid;
    table->on_reuse(table->context, task, table->lives.items[task].last_ns);
    return add_task(table, tid, time_ns);
}

static uint32_t present_task(struct task_table *table, uint32_t tid, uint64_t time_ns)
{
    const id_list *holders = holders_of(table, tid);
    return holders->count ? holders->items[holders->count - 1] : add_task(table, tid, time_ns);
}

uint32_t task_table_get(struct task_table *table, uint32_t tid, uint64_t time_ns)
{
    return tid ? present_task(table, tid, time_ns) : NOBODY;
}

uint32_t task_table_get_living(struct task_table *table, uint32_t tid, uint64_t time_ns)
{
    if (!tid)
        return NOBODY;
    uint32_t task = present_task(table, tid, time_ns);
    if (table->timeline->tasks.items[task].died_ns != NEVER_NS)
        return replace_task(table, task, time_ns);
    table->lives.items[task].last_ns = time_ns;
    return task;
}

uint32_t task_table_find(struct task_table *table, uint32_t tid, uint64_t time_ns)
{
    const id_list *holders = holders_of(table, tid);
    size_t low = 0, high = holders->count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (table->lives.items[holders->items[middle]].first_ns <= time_ns)
            low = middle;
        else
            high = middle;
    }
    return holders->count ? holders->items[low] : NOBODY;
}

bool task_table_revive_leader(struct task_table *table, uint32_t task, uint32_t tid)
{
    struct task *tasks = table->timeline->tasks.items;
    if (!tid || tasks[task].pid != tid || tasks[task].tid == tid)
        return false;
    uint32_t leader = task_table_find(table, tid, TRACE_MAX_NS);
    if (leader == NOBODY || (tasks[leader].died_ns == NEVER_NS && !table->lives.items[leader].has_exited))
        return false;
    tasks[leader].died_ns = NEVER_NS;
    table->lives.items[leader].has_exited = false;
    return true;
}

static bool is_another(const struct task *task, const struct task_life *life, uint32_t pid, uint64_t born_ns)
{
    if (pid && life->process_stated && pid != task->pid)
        return true;
    if (!born_ns || born_ns == task->born_ns)
        return false;
    return born_ns > (task->died_ns != NEVER_NS ? life->last_ns : life->first_ns + BIRTH_TOLERANCE_NS);
}

// Each recorder times a fork, and the parent may be preempted in between. ftrace, whose rows alone name the
// creator, would have seen the thread die if this were another.
static bool is_same_birth(const struct task *task, uint32_t creator, uint64_t born_ns)
{
    return creator != NOBODY && task->born_ns && task->died_ns == NEVER_NS &&
           born_ns - task->born_ns < NS_PER_SECOND;
}

// Recorders that know less, or knew it earlier, do not undo a whole name.
static bool name_process(struct task *task, const char *name)
{
    if (!*name || process_name_completes(task->process_name, name) ||
        (process_name_is_provisional(name) && *task->process_name &&
         !process_name_is_provisional(task->process_name)))
        return false;
    task->process_name = name;
    return true;
}

void task_table_describe(struct task_table *table, const struct trace_event *event)
{
    bool whole_process = event->thread.scope == TARGET_SCOPE(PROCESS);
    table->all_are_targets |= whole_process && !event->tid;
    if (!event->tid)
        return;
    uint32_t creator = task_table_get(table, event->thread.creator_tid, event->time_ns);
    uint32_t pid = event->thread.pid, id = present_task(table, event->tid, event->time_ns);
    uint64_t born_ns = MIN((uint64_t)event->thread.born_ns, TRACE_MAX_NS);
    const struct task *known = &table->timeline->tasks.items[id];
    if (is_same_birth(known, creator, born_ns))
        born_ns = known->born_ns;
    if (table->lives.items[id].id_is_free || is_another(known, &table->lives.items[id], pid, born_ns))
        id = replace_task(table, id, event->time_ns);

    struct task *task = &table->timeline->tasks.items[id];
    struct task_life *life = &table->lives.items[id];
    life->process_stated |= pid != 0;
    life->whole_process_is_target |= whole_process;
    life->creator = creator == NOBODY ? life->creator : creator;
    task->creator = life->creator + 1;
    task->pid = pid ? pid : task->pid;
    task->target |= event->thread.scope != 0;
    task->born_ns = task->born_ns ? task->born_ns : born_ns;
    task->name = *event->name ? event->name : task->name;
    if (name_process(task, event->process_name))
        life->process_named_ns = event->time_ns;
}

void task_table_infer_pid(struct task_table *table, uint32_t task, uint32_t pid)
{
    if (task != NOBODY && !table->timeline->tasks.items[task].pid)
        table->timeline->tasks.items[task].pid = pid;
}

struct final_names {
    bool of_thread, of_process, is_sampled;
};

// Threads come in the order in which each name was first had, and one from the trace is as late as any of
// them.
static void add_sampled_threads(struct task_table *table, struct profile *profile, const task_list *sampled)
{
    struct timeline *timeline = table->timeline;
    struct final_names *known = xcalloc(timeline->tasks.count + sampled->count + 1, sizeof *known);
    struct id_table by_pid = {0};
    struct key_table names = {0};
    uint32_t *name_ids = xcalloc(sampled->count + 1, sizeof *name_ids);
    struct id_table stated = {0}; // the first task with each id in each process
    for (size_t i = 0; i < timeline->tasks.count; i++) {
        const struct task *task = &timeline->tasks.items[i];
        known[i].of_thread = *task->name;
        if (table->lives.items[i].process_stated)
            id_table_intern(&stated, map_pair(task->pid, task->tid), i);
    }

    VEC_EACH (thread, sampled) {
        uint64_t born_ns = MIN(thread->born_ns, TRACE_MAX_NS);
        uint32_t id = task_table_find(table, thread->tid, born_ns ? born_ns + BIRTH_TOLERANCE_NS : 0);
        if (id != NOBODY && !born_ns && timeline->tasks.items[id].pid != thread->pid)
            id = id_table_intern(&stated, map_pair(thread->pid, thread->tid), id);
        if (id != NOBODY &&
            is_same_birth(&timeline->tasks.items[id], table->lives.items[id].creator, born_ns))
            born_ns = timeline->tasks.items[id].born_ns;
        bool sampled_before =
            id != NOBODY && table->lives.items[id].process_stated && timeline->tasks.items[id].target;
        if (id == NOBODY || (sampled_before && born_ns &&
                             is_another(&timeline->tasks.items[id], &table->lives.items[id], 0, born_ns)))
            id = add_task(table, thread->tid, born_ns);
        // Without births, nothing says when the id passed to another process.
        if (known[id].is_sampled && timeline->tasks.items[id].pid != thread->pid)
            id = id_table_intern(&by_pid, map_pair(id, thread->pid), timeline->tasks.count);
        if (id == timeline->tasks.count)
            add_row(table, thread->tid, born_ns);
        known[id].is_sampled = true;
        // Each recorder has its own entry for a thread.
        const uintptr_t key[] = {id, (uintptr_t)thread->name};
        uint32_t name = key_table_intern(&names, key, sizeof key);
        if (name == profile->thread_names.count)
            VEC_PUSH(&profile->thread_names, (struct thread_name){id, thread->name, thread->process_name});
        name_ids[thread - sampled->items] = name;
        if (profile->trace_log)
            VEC_PUSH(&profile->trace_log->sampled_threads, (struct sampled_thread){*thread, name});

        struct task *task = &timeline->tasks.items[id];
        table->lives.items[id].process_stated = task->target = true;
        task->pid = thread->pid;
        task->born_ns = task->born_ns ? task->born_ns : born_ns;
        task->name = known[id].of_thread ? task->name : thread->name;
        bool has_final_name = known[id].of_thread && strcmp(thread->name, task->name) == 0;
        if (*thread->process_name && (has_final_name || !known[id].of_process)) {
            name_process(task, thread->process_name);
            known[id].of_process = has_final_name;
        }
    }
    struct profile_samples *samples = &profile->samples;
    for (size_t row = 0; row < samples->count; row++) {
        samples->thread_name[row] = name_ids[samples->thread[row]];
        samples->thread[row] = profile->thread_names.items[samples->thread_name[row]].thread;
    }
    free(known);
    id_table_free(&by_pid);
    id_table_free(&stated);
    key_table_free(&names);
    free(name_ids);
}

// The scheduler misses a birth or a death in a gap.
static void bound_lives(struct task_table *table)
{
    struct task *tasks = table->timeline->tasks.items;
    VEC_EACH (holders, &table->holders) {
        for (size_t i = 0; i < holders->count; i++) {
            struct task *task = &tasks[holders->items[i]];
            const struct task_life *life = &table->lives.items[holders->items[i]];
            if (i && !task->born_ns)
                task->born_ns = life->first_ns;
            if (task->died_ns == NEVER_NS && life->has_exited)
                task->died_ns = life->last_ns;
            if (i + 1 < holders->count)
                task->died_ns = MIN(task->died_ns, table->lives.items[holders->items[i + 1]].first_ns);
        }
    }
}

void task_table_finish(struct task_table *table, struct profile *profile, const task_list *sampled)
{
    add_sampled_threads(table, profile, sampled);
    bound_lives(table);
    table->timeline->targets_all = table->all_are_targets;
    processes_finish(table, profile);
    VEC_EACH (holders, &table->holders)
        VEC_FREE(holders);
    VEC_FREE(&table->holders);
    VEC_FREE(&table->lives);
    id_table_free(&table->places);
}

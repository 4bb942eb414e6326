// Groups tasks into processes, and gives each task its process's name, end and whether it is a target.
#include "client/load/assembly/task_table.h"

#include "common/recording/process_name.h"

struct process_facts {
    const char *stated_name, *main_thread_name; // or NULL
    uint64_t stated_ns;
    bool target;
    uint64_t last_death_ns, found_ended_ns; // the second is 0 if polling did not find that
};

// A new process is given with its pid, so a task that has only a creator is a thread beside it. Creators come
// first in the table.
static void share_with_creators(struct task_table *table)
{
    struct task *tasks = table->timeline->tasks.items;
    const struct task_life *lives = table->lives.items;
    for (size_t i = table->lives.count; i--;)
        if (lives[i].creator != NOBODY && tasks[i].pid != tasks[i].tid)
            task_table_infer_pid(table, lives[i].creator, tasks[i].pid);
    for (size_t i = 0; i < table->lives.count; i++)
        if (lives[i].creator != NOBODY)
            task_table_infer_pid(table, i, tasks[lives[i].creator].pid);
}

// The last real one counts.
static void take_stated_name(struct process_facts *process, const char *name, uint64_t time_ns)
{
    const char *known = process->stated_name;
    if (!*name || (known && process_name_completes(known, name)))
        return;
    bool is_real = !process_name_is_provisional(name);
    if (known && !process_name_completes(name, known) &&
        (is_real == process_name_is_provisional(known) ? !is_real : time_ns < process->stated_ns))
        return;
    process->stated_name = name;
    process->stated_ns = time_ns;
}

static const char *name_of(const struct process_facts *process)
{
    const char *stated = process->stated_name,
               *thread = process->main_thread_name ? process->main_thread_name : "";
    // Zygote's own thread is "main", and so is a child's until it is renamed.
    bool thread_is_real = *thread && !process_name_is_provisional(thread) && strcmp(thread, "main") != 0 &&
                          !process_name_is_binder_thread(thread);
    return !stated || (process_name_is_provisional(stated) && thread_is_real) ? thread : stated;
}

// A name from before an exec stays, since it was true then.
static void improve_name(const char **name, const char *last)
{
    if (!**name || (*last && process_name_is_provisional(*name)) || process_name_completes(last, *name))
        *name = last;
}

// What one thread tells of its process holds for the others.
static void share_within_processes(struct task_table *table)
{
    struct timeline *timeline = table->timeline;
    struct process_facts *processes = xcalloc(timeline->tasks.count + 1, sizeof *processes);
    uint32_t *places = xcalloc(timeline->tasks.count + 1, sizeof *places);
    struct id_table by_pid = {0};
    VEC_EACH (task, &timeline->tasks)
        if (task->pid && task->pid != task->tid)
            task_table_infer_pid(table, task_table_find(table, task->pid, TRACE_MAX_NS), task->pid);
    for (size_t i = 0; i < timeline->tasks.count; i++) {
        const struct task *task = &timeline->tasks.items[i];
        const struct task_life *life = &table->lives.items[i];
        uint32_t leader = task_table_find(table, task->pid, life->first_ns);
        places[i] = task->pid ? id_table_intern(&by_pid, map_pair(task->pid, leader), i) : i;
        struct process_facts *process = &processes[places[i]];
        process->target |= life->whole_process_is_target;
        process->last_death_ns = MAX(process->last_death_ns, task->died_ns);
        process->found_ended_ns = life->process_has_ended ? task->died_ns : process->found_ended_ns;
        take_stated_name(process, task->process_name, life->process_named_ns);
        if (task->pid == task->tid)
            process->main_thread_name = task->name;
    }
    for (size_t i = 0; i < timeline->tasks.count; i++)
        if (table->lives.items[i].creator != NOBODY)
            processes[places[i]].target |= processes[places[table->lives.items[i].creator]].target;
    for (size_t i = 0; i < timeline->tasks.count; i++) {
        struct task *task = &timeline->tasks.items[i];
        const struct process_facts *process = &processes[places[i]];
        task->target |= table->all_are_targets || process->target;
        task->process_died_ns = process->found_ended_ns ? process->found_ended_ns : process->last_death_ns;
        task->died_ns = MIN(task->died_ns, task->process_died_ns);
        improve_name(&task->process_name, name_of(process));
    }
    id_table_free(&by_pid);
    free(places);
    free(processes);
}

static int compare_processes(const void *left, const void *right)
{
    return COMPARE(((const struct process *)left)->pid, ((const struct process *)right)->pid);
}

static void list_processes(struct timeline *timeline)
{
    struct id_table places = {0};
    VEC_EACH (task, &timeline->tasks) {
        if (!task->pid)
            continue;
        uint32_t place = id_table_intern(&places, task->pid, timeline->processes.count);
        if (place == timeline->processes.count)
            VEC_PUSH(&timeline->processes, (struct process){.pid = task->pid, .name = ""});
        struct process *process = &timeline->processes.items[place];
        process->name = *task->process_name ? task->process_name : process->name;
    }
    id_table_free(&places);
    VEC_SORT(&timeline->processes, compare_processes);
}

void processes_finish(struct task_table *table, struct profile *profile)
{
    share_with_creators(table);
    share_within_processes(table);
    VEC_EACH (name, &profile->thread_names) {
        const struct task *task = &table->timeline->tasks.items[name->thread];
        name->name = *name->name ? name->name : task->name;
        improve_name(&name->process_name, task->process_name);
    }
    list_processes(table->timeline);
}

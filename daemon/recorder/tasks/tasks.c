#include "daemon/recorder/tasks/tasks.h"

#include <stdio.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/map.h"
#include "daemon/platform/linux/proc.h"
#include "daemon/recorder/code/art/runtime.h"
#include "daemon/recorder/code/perf_map.h"
#include "daemon/recorder/tasks/snapshot.h"

struct tasks {
    const struct loader *loader;
    note_list *notes;
    struct map processes, threads;
    // Modules from /proc, by file, so that a library costs one module however many processes have it.
    struct map shared_modules;
    bool may_have_missed_exits;
};

struct reread {
    struct job job;
    struct tasks *tasks;
    struct snapshot snapshot;
};

struct tasks *tasks_new(const struct loader *loader, note_list *notes)
{
    return NEW_WITH(struct tasks, .loader = loader, .notes = notes);
}

static struct process *find_process(const struct tasks *tasks, pid_t pid)
{
    return (struct process *)map_get(&tasks->processes, pid);
}

struct thread *tasks_known_thread(const struct tasks *tasks, pid_t tid)
{
    return (struct thread *)map_get(&tasks->threads, tid);
}

static void forget_code(struct process *process)
{
    address_space_clear(&process->space);
    binary_release(process->jit);
    process->jit = NULL;
    art_runtime_release(process->art);
    process->art = NULL;
}

static void forget_accepted_ids(struct thread *thread)
{
    free(thread->accepted_ids);
    thread->accepted_ids = NULL;
}

static void remove_thread(struct tasks *tasks, struct thread *thread)
{
    struct process *process = thread->process;
    map_remove(&tasks->threads, thread->tid);
    forget_accepted_ids(thread);
    free(thread);
    if (--process->thread_count > 0)
        return;
    // Its pid may already be a newer process's.
    if (find_process(tasks, process->pid) == process)
        map_remove(&tasks->processes, process->pid);
    forget_code(process);
    free(process);
}

// A process lives as long as its threads, so the caller must give it one.
static struct process *add_process(struct tasks *tasks, pid_t pid)
{
    struct process *process = NEW(struct process);
    process->pid = pid;
    process->knowledge = pid > 0 ? PROCESS_STALE : PROCESS_KNOWN;
    // The kernel gives its idle threads pid 0, and a thread that has been reaped -1.
    snprintf(process->name, sizeof process->name, "%s",
             pid == 0  ? "swapper"
             : pid < 0 ? "[exited]"
                       : "[unknown]");
    map_put(&tasks->processes, pid, (uintptr_t)process);
    return process;
}

static struct thread *add_thread(struct tasks *tasks, struct process *process, pid_t tid)
{
    struct thread *thread = NEW(struct thread), *previous = tasks_known_thread(tasks, tid);
    thread->tid = tid;
    thread->process = process;
    memcpy(thread->name, process->name, sizeof thread->name);
    process->thread_count++;
    if (previous)
        remove_thread(tasks, previous);
    map_put(&tasks->threads, tid, (uintptr_t)thread);
    return thread;
}

static struct thread *get_thread(struct tasks *tasks, pid_t pid, pid_t tid)
{
    struct thread *thread = tasks_known_thread(tasks, tid);
    if (thread && thread->process->pid == pid)
        return thread;
    struct process *process = find_process(tasks, pid);
    return add_thread(tasks, process ? process : add_process(tasks, pid), tid);
}

static void rename_thread(struct thread *thread, const char name[TASK_NAME_SIZE])
{
    if (strcmp(thread->name, name) != 0)
        thread->entry = 0;
    memcpy(thread->name, name, TASK_NAME_SIZE);
    if (thread->tid == thread->process->pid)
        memcpy(thread->process->name, name, TASK_NAME_SIZE);
}

static struct module *shared_module(struct tasks *tasks, const struct proc_mapping *mapping, uint64_t time)
{
    uint64_t key = mapping->device << 40 ^ mapping->inode;
    for (const char *letter = mapping->path; *letter; letter++)
        key = key * 0x100000001b3U ^ (unsigned char)*letter;
    // The vDSO has one name, and an image for each word size.
    key += mapping->start > UINT32_MAX;

    struct module *module = (struct module *)map_get(&tasks->shared_modules, key);
    if (!module)
        map_put(&tasks->shared_modules, key, (uintptr_t)(module = module_new(mapping, time)));
    return module;
}

static void forget_shared_modules(struct tasks *tasks)
{
    MAP_EACH (struct module, module, &tasks->shared_modules)
        module_release(module);
    map_free(&tasks->shared_modules);
}

static void apply_snapshot(struct tasks *tasks, const struct snapshot *snapshot)
{
    VEC_EACH (seen, &snapshot->threads)
        rename_thread(get_thread(tasks, snapshot->pid, seen->tid), seen->name);
    struct process *process = find_process(tasks, snapshot->pid);
    if (!process)
        return;
    process->knowledge = PROCESS_KNOWN;
    process->read_ns = snapshot->time;
    process->has_inherited = false;
    if (snapshot->refused)
        NOTE(tasks->notes,
             "permission to read /proc/%d/maps was refused, so code that %s had loaded has no names",
             process->pid, process->name);

    VEC_EACH (mapping, &snapshot->mappings) {
        struct module *module =
            module_is_anonymous(mapping) ? NULL : shared_module(tasks, mapping, snapshot->time);
        address_space_map(&process->space,
                          (struct mapping){mapping->start, mapping->end, mapping->offset, module});
    }
}

void tasks_read_process(struct tasks *tasks, pid_t pid)
{
    struct snapshot snapshot = {.pid = pid};
    snapshot_read(&snapshot);
    apply_snapshot(tasks, &snapshot);
    snapshot_free(&snapshot);
}

static void run_reread(struct job *job)
{
    snapshot_read(&((struct reread *)job)->snapshot);
}

static void finish_reread(struct job *job)
{
    struct reread *reread = (struct reread *)job;
    apply_snapshot(reread->tasks, &reread->snapshot);
    snapshot_free(&reread->snapshot);
    free(reread);
}

struct thread *tasks_find_thread(struct tasks *tasks, pid_t pid, pid_t tid)
{
    struct thread *thread = get_thread(tasks, pid, tid);
    struct process *process = thread->process;
    if (process->knowledge == PROCESS_KNOWN || find_process(tasks, pid) != process)
        return thread;
    if (process->knowledge == PROCESS_STALE) {
        process->knowledge = PROCESS_BEING_READ;
        struct reread *reread = NEW(struct reread);
        *reread = (struct reread){{.run = run_reread, .finish = finish_reread}, tasks, {.pid = pid}};
        worker_submit(tasks->loader->worker, &reread->job);
    }
    return NULL;
}

struct binary *tasks_generated_code(struct process *process)
{
    if (!process->jit)
        process->jit = perf_map_new_binary(process->pid, NULL, 0);
    return process->jit;
}

// The parent's map is looked at now, which tells its later lines from those that the child has code for.
static void inherit_generated_code(const struct tasks *tasks, struct process *child, struct process *parent,
                                   uint64_t time)
{
    if (parent->space.art_start || !address_space_has_generated_code(&parent->space))
        return;
    child->jit = perf_map_new_binary(child->pid, tasks_generated_code(parent), time);
    perf_map_look(parent->jit, tasks->loader, time);
}

static void apply_fork(struct tasks *tasks, const struct perf_record *record)
{
    struct thread *parent = tasks_known_thread(tasks, record->parent.tid);
    struct process *process = find_process(tasks, record->pid);
    if (record->pid == record->tid || !process)
        process = add_process(tasks, record->pid);
    if (record->pid == record->tid && parent && parent->process->knowledge == PROCESS_KNOWN) {
        address_space_copy(&process->space, &parent->process->space);
        inherit_generated_code(tasks, process, parent->process, record->time);
        process->read_ns = parent->process->read_ns;
        process->has_inherited = true;
        process->knowledge = PROCESS_KNOWN;
    }

    char name[TASK_NAME_SIZE];
    memcpy(name, parent ? parent->name : process->name, sizeof name);
    struct thread *thread = add_thread(tasks, process, record->tid);
    thread->born_ns = record->time;
    rename_thread(thread, name);
}

// /proc was read after this process's exec, so the children that it had forked by then were given the
// mappings of a program that they never ran.
static void mark_descendants_stale(struct tasks *tasks, const struct process *process)
{
    MAP_EACH (struct process, descendant, &tasks->processes) {
        if (descendant->has_inherited && descendant->read_ns == process->read_ns &&
            descendant->knowledge == PROCESS_KNOWN) {
            forget_code(descendant);
            descendant->knowledge = PROCESS_STALE;
        }
    }
}

// A thread that execs takes over its leader's id, and its own ends without a record.
static void apply_exec(struct tasks *tasks, struct thread *leader, uint64_t time)
{
    struct process *process = leader->process;
    if (process->thread_count > 1)
        MAP_EACH (struct thread, thread, &tasks->threads)
            if (thread->process == process && !thread->exited_ns)
                thread->exited_ns = time;
    if (time < process->read_ns && !process->has_inherited)
        mark_descendants_stale(tasks, process);
    process->read_ns = 0;
    process->entering = true;
    leader->exited_ns = 0;
    forget_accepted_ids(leader);
    forget_code(process);
    process->knowledge = PROCESS_KNOWN;
}

void tasks_apply(struct tasks *tasks, const struct perf_record *record, struct module *module)
{
    if (record->type == PERF_RECORD_FORK) {
        apply_fork(tasks, record);
        return;
    }
    struct thread *thread = get_thread(tasks, record->pid, record->tid);
    const struct proc_mapping *mapping = &record->mapping;
    if (record->type == PERF_RECORD_EXIT) {
        thread->exited_ns = record->time;
    } else if (record->type == PERF_RECORD_MMAP2) {
        address_space_map(&thread->process->space,
                          (struct mapping){mapping->start, mapping->end, mapping->offset, module});
    } else if (record->type == PERF_RECORD_COMM) {
        if (record->rename.by_exec)
            apply_exec(tasks, thread, record->time);
        rename_thread(thread, record->rename.name);
    }
}

void tasks_doubt_all(struct tasks *tasks)
{
    tasks->may_have_missed_exits = true;
    MAP_EACH (struct thread, thread, &tasks->threads) {
        forget_accepted_ids(thread);
        if (thread->process->pid > 0 && thread->process->knowledge == PROCESS_KNOWN)
            thread->process->knowledge = PROCESS_STALE;
    }
}

static void remove_threads(struct tasks *tasks, bool living_too, uint64_t exited_before)
{
    VEC(struct thread *) gone = {0};
    MAP_EACH (struct thread, thread, &tasks->threads)
        if (thread->exited_ns ? thread->exited_ns < exited_before : living_too)
            VEC_PUSH(&gone, thread);
    VEC_EACH (thread, &gone)
        remove_thread(tasks, *thread);
    VEC_FREE(&gone);
}

static void find_missed_exits(struct tasks *tasks)
{
    MAP_EACH (struct thread, thread, &tasks->threads)
        if (!thread->exited_ns && thread->tid > 0 && proc_task_is_gone(thread->tid))
            thread->exited_ns = monotonic_ns();
    tasks->may_have_missed_exits = false;
}

void tasks_sweep(struct tasks *tasks, uint64_t time)
{
    if (tasks->may_have_missed_exits)
        find_missed_exits(tasks);
    remove_threads(tasks, false, time);
    // Inode numbers are used again, so modules are shared only among processes read at about the same time.
    forget_shared_modules(tasks);
}

void tasks_free(struct tasks *tasks)
{
    if (!tasks)
        return;
    remove_threads(tasks, true, UINT64_MAX);
    forget_shared_modules(tasks);
    map_free(&tasks->threads);
    map_free(&tasks->processes);
    free(tasks);
}

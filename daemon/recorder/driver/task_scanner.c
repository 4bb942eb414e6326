#include "daemon/recorder/driver/task_scanner.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "daemon/recorder/targets/target.h"

// Values of `known_pids`.
enum {
    UNRELATED = 1,
    TARGET
};

static void forget_what_was_said(struct scanned_task *task)
{
    free(task->process_name);
    task->process_name = NULL;
    for (size_t i = 0; i < RESOURCE_COUNT; i++)
        task->readings[i] = -1;
}

static struct scanned_task new_task(pid_t pid, pid_t tid, bool whole_process, bool newborn)
{
    struct scanned_task task = {
        .pid = pid, .tid = tid, .whole_process = whole_process, .newborn = newborn, .is_newcomer = newborn};
    forget_what_was_said(&task);
    return task;
}

// A daemon's first process forks the real one and exits, so a new parent is a reason to think again.
static void decide_whether_main(const struct task_scanner *task_scanner, struct scanned_task *task,
                                const struct proc_stat *stat)
{
    // A dying process has no name to read, and a new segment forgets the one that it had.
    if (task_scanner->app.package)
        task->is_main = task->process_name[0] ? strcmp(task->process_name, task_scanner->app.package) == 0
                                              : task->is_main;
    else if (!task_scanner->spec->process[0])
        task->is_main = !task->is_newcomer;
    else if (task->whole_process && stat->parent != task->parent && !stat->exiting)
        task->is_main = map_get(&task_scanner->known_pids, stat->parent) != TARGET &&
                        proc_has_name(task->pid, task_scanner->spec->process);
    task->parent = stat->parent;
}

static bool all_threads_are_exiting(pid_t pid)
{
    pid_list tids = {0};
    proc_list_threads(pid, &tids);
    bool exiting = true;
    struct proc_stat stat;
    VEC_EACH (tid, &tids)
        exiting = exiting && (!proc_read_stat(pid, *tid, &stat) || stat.exiting);
    VEC_FREE(&tids);
    return exiting;
}

// Returns false if it has ended, or its id is another's now.
static bool refresh(struct task_scanner *task_scanner, struct scanned_task *task, const char *process_name)
{
    struct proc_stat stat;
    if (!proc_read_stat(task->pid, task->tid, &stat) ||
        (task->start_boot_ns && task->start_boot_ns != stat.start_boot_ns))
        return false;
    task->start_boot_ns = stat.start_boot_ns;
    process_name = *process_name ? process_name : task->process_name ? task->process_name : "";
    if (!task->process_name || strcmp(task->name, stat.name) != 0 ||
        strcmp(task->process_name, process_name) != 0) {
        char *copy = xstrdup(process_name);
        free(task->process_name);
        task->process_name = copy;
        memcpy(task->name, stat.name, sizeof task->name);
        stream_add_trace(
            task_scanner->stream,
            &(struct trace_event){
                monotonic_ns(), TRACE_KIND(THREAD), TRACE_NO_CPU, task->tid,
                .thread = {.pid = task->pid,
                           .scope = task->whole_process ? TARGET_SCOPE(PROCESS) : TARGET_SCOPE(THREAD)},
                .name = task->name, .process_name = task->process_name});
    }
    decide_whether_main(task_scanner, task, &stat);
    // A ring ends with its target's events, which go before the target is a zombie, and must see the death.
    if (task_scanner->spec->ring_ns && stat.exiting &&
        (!task->whole_process || all_threads_are_exiting(task->pid)))
        return false;
    // A main thread that has exited is a zombie too, while its process lives on.
    return stat.state != 'Z' || (task->whole_process && stat.thread_count > 1);
}

// A target's pid may have become another's since the last look.
static bool is_still_target(const struct task_scanner *task_scanner, pid_t pid)
{
    struct proc_stat stat;
    if (map_get(&task_scanner->known_pids, pid) != TARGET || !proc_read_stat(pid, pid, &stat))
        return false;
    VEC_EACH (target, &task_scanner->targets)
        if (target->pid == pid && (!target->start_boot_ns || target->start_boot_ns == stat.start_boot_ns))
            return true;
    return false;
}

static bool belongs(const struct task_scanner *task_scanner, pid_t pid, bool is_new)
{
    if (task_scanner->spec->system_wide)
        return true;
    if (task_scanner->app.package && identity_is_member(app_identify(&task_scanner->app, pid, false, false)))
        return true;
    VEC_EACH (found, &task_scanner->name_scanner.found)
        if (*found == pid)
            return true;
    struct proc_stat stat;
    return is_new && proc_read_stat(pid, pid, &stat) && is_still_target(task_scanner, stat.parent);
}

static bool main_process_runs(const struct task_scanner *task_scanner)
{
    VEC_EACH (target, &task_scanner->targets)
        if (target->is_main && !target->has_ended)
            return true;
    return false;
}

// At the first look, processes are not new: the children that a target already has are not recorded.
static void find_newcomers(struct task_scanner *task_scanner, bool first_look)
{
    pid_list pids = {0};
    proc_list_processes(&pids);
    if (target_follows_name(task_scanner->spec))
        name_scanner_scan(&task_scanner->name_scanner, &pids, task_scanner->spec->process,
                          !main_process_runs(task_scanner));
    struct map present = {0};
    VEC_EACH (pid, &pids) {
        uintptr_t known = map_get(&task_scanner->known_pids, *pid);
        bool joins = known != TARGET && belongs(task_scanner, *pid, !known && !first_look);
        if (joins) {
            VEC_PUSH(&task_scanner->targets, new_task(*pid, *pid, true, !first_look));
            map_put(&task_scanner->known_pids, *pid, TARGET);
        }
        map_put(&present, *pid, joins || known == TARGET ? TARGET : UNRELATED);
    }
    map_free(&task_scanner->known_pids);
    task_scanner->known_pids = present;
    VEC_FREE(&pids);
}

// Returns whether any lives.
static bool refresh_targets(struct task_scanner *task_scanner)
{
    size_t kept = 0;
    bool any_lives = false;
    VEC_EACH (target, &task_scanner->targets) {
        if (target->has_ended) {
            free(target->process_name);
            continue;
        }
        char argv0[256] = "";
        proc_read_argv0(target->pid, argv0, sizeof argv0);
        target->has_ended = !refresh(task_scanner, target, text_basename(argv0));
        any_lives |= !target->has_ended;
        task_scanner->targets.items[kept++] = *target;
    }
    task_scanner->targets.count = kept;
    task_scanner->has_found |= any_lives;
    return any_lives;
}

static void say_system_is_target(struct task_scanner *task_scanner)
{
    if (task_scanner->spec->system_wide)
        stream_add_trace(task_scanner->stream,
                         &(struct trace_event){monotonic_ns(), TRACE_KIND(THREAD), TRACE_NO_CPU,
                                               .thread.scope = TARGET_SCOPE(PROCESS)});
}

bool task_scanner_open(struct task_scanner *task_scanner, const struct recorder *recorder,
                       struct error *error)
{
    const Perfd__RecorderConfig *config = recorder->config;
    *task_scanner = (struct task_scanner){
        config->spec, recorder->stream,
        .app = {config->spec->app[0] ? config->spec->app : NULL, config->app_uid, config->app_shares_uid}};
    struct target target = {0};
    bool resolved = target_resolve(&target, config->spec, recorder->notes, error);
    VEC_EACH (pid, &target.processes) {
        VEC_PUSH(&task_scanner->targets, new_task(*pid, *pid, true, false));
        map_put(&task_scanner->known_pids, *pid, TARGET);
    }
    VEC_EACH (thread, &target.threads)
        VEC_PUSH(&task_scanner->targets, new_task(thread->pid, thread->tid, false, false));
    target_free(&target);
    if (resolved) {
        say_system_is_target(task_scanner);
        find_newcomers(task_scanner, true);
        refresh_targets(task_scanner);
    }
    return resolved;
}

bool task_scanner_may_return(const struct task_scanner *task_scanner)
{
    return task_scanner->spec && (task_scanner->app.package || target_follows_name(task_scanner->spec));
}

bool task_scanner_scan(struct task_scanner *task_scanner)
{
    find_newcomers(task_scanner, false);
    return refresh_targets(task_scanner) || task_scanner_may_return(task_scanner);
}

static int compare_tids(const void *left, const void *right)
{
    return COMPARE(((const struct scanned_task *)left)->tid, ((const struct scanned_task *)right)->tid);
}

static void free_tasks(scanned_task_list *tasks)
{
    VEC_EACH (task, tasks)
        free(task->process_name);
    VEC_FREE(tasks);
}

static struct scanned_task *find_thread(const scanned_task_list *threads, pid_t tid)
{
    return threads->count ? bsearch(&(struct scanned_task){.tid = tid}, threads->items, threads->count,
                                    sizeof *threads->items, compare_tids)
                          : NULL;
}

void task_scanner_write_ends(struct task_scanner *task_scanner, const struct scanned_task *task)
{
    stream_add_trace(task_scanner->stream,
                     &(struct trace_event){monotonic_ns(), TRACE_KIND(ENDED), TRACE_NO_CPU, task->tid,
                                           .ended.whole_process = task->whole_process});
}

static void list_thread(struct task_scanner *task_scanner, const struct scanned_task *target, pid_t tid,
                        scanned_task_list *listed)
{
    bool listed_before = task_scanner->threads.items;
    struct scanned_task thread = new_task(target->pid, tid, false, listed_before);
    struct scanned_task *known = find_thread(&task_scanner->threads, tid);
    if (known && known->pid == target->pid) {
        thread = *known;
        known->process_name = NULL;
    }
    if (refresh(task_scanner, &thread, target->process_name ? target->process_name : ""))
        VEC_PUSH(listed, thread);
    else
        free(thread.process_name);
}

void task_scanner_list_threads(struct task_scanner *task_scanner)
{
    scanned_task_list listed = {0};
    VEC_RESERVE(&listed, task_scanner->threads.count);
    pid_list tids = {0};
    VEC_EACH (target, &task_scanner->targets) {
        if (target->has_ended)
            continue;
        if (!target->whole_process) {
            list_thread(task_scanner, target, target->tid, &listed);
            continue;
        }
        proc_list_threads(target->pid, &tids);
        VEC_EACH (tid, &tids)
            list_thread(task_scanner, target, *tid, &listed);
    }
    VEC_FREE(&tids);
    VEC_SORT(&listed, compare_tids);
    // A leader's end is said with its process's, whose readings go by its id.
    VEC_EACH (thread, &task_scanner->threads)
        if (thread->tid != thread->pid && !find_thread(&listed, thread->tid))
            task_scanner_write_ends(task_scanner, thread);
    free_tasks(&task_scanner->threads);
    task_scanner->threads = listed;
}

void task_scanner_restate(struct task_scanner *task_scanner)
{
    say_system_is_target(task_scanner);
    VEC_EACH (task, &task_scanner->targets)
        forget_what_was_said(task);
    VEC_EACH (task, &task_scanner->threads)
        forget_what_was_said(task);
}

void task_scanner_close(struct task_scanner *task_scanner)
{
    name_scanner_free(&task_scanner->name_scanner);
    free_tasks(&task_scanner->targets);
    free_tasks(&task_scanner->threads);
    map_free(&task_scanner->known_pids);
}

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

static void forget_reported(struct scanned_task *task)
{
    free(task->process_name);
    task->process_name = NULL;
    for (size_t i = 0; i < RESOURCE_COUNT; i++)
        task->readings[i] = -1;
}

static struct scanned_task new_task(pid_t pid, pid_t tid, bool whole_process, bool is_new)
{
    struct scanned_task task = {
        .pid = pid, .tid = tid, .whole_process = whole_process, .counts_from_zero = is_new, .is_new = is_new};
    forget_reported(&task);
    return task;
}

// A daemon's first process forks the real one and exits, so a new parent is a reason to think again.
static void decide_whether_main(const struct task_scanner *scanner, struct scanned_task *task,
                                const struct proc_stat *stat)
{
    // A dying process has no name to read, and a new segment forgets the one that it had.
    if (scanner->app.package)
        task->is_main =
            task->process_name[0] ? strcmp(task->process_name, scanner->app.package) == 0 : task->is_main;
    else if (!scanner->spec->process[0])
        task->is_main = !task->is_new;
    else if (task->whole_process && stat->parent != task->parent && !stat->exiting)
        task->is_main = map_get(&scanner->known_pids, stat->parent) != TARGET &&
                        proc_has_name(task->pid, scanner->spec->process);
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
static bool refresh(struct task_scanner *scanner, struct scanned_task *task, const char *process_name)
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
        stream_add_trace(scanner->stream, &(struct trace_event){
                                              monotonic_ns(), TRACE_KIND(THREAD), TRACE_NO_CPU, task->tid,
                                              .thread = {.pid = task->pid,
                                                         .scope = task->whole_process ? TARGET_SCOPE(PROCESS)
                                                                                      : TARGET_SCOPE(THREAD)},
                                              .name = task->name, .process_name = task->process_name});
    }
    decide_whether_main(scanner, task, &stat);
    // A ring ends with its target's events, which go before the target is a zombie, and must see the death.
    if (scanner->spec->ring_ns && stat.exiting &&
        (!task->whole_process || all_threads_are_exiting(task->pid)))
        return false;
    // A main thread that has exited is a zombie too, while its process lives on.
    return stat.state != 'Z' || (task->whole_process && stat.thread_count > 1);
}

// A target's pid may have become another's since the last scan.
static bool is_still_target(const struct task_scanner *scanner, pid_t pid)
{
    struct proc_stat stat;
    if (map_get(&scanner->known_pids, pid) != TARGET || !proc_read_stat(pid, pid, &stat))
        return false;
    VEC_EACH (target, &scanner->targets)
        if (target->pid == pid && (!target->start_boot_ns || target->start_boot_ns == stat.start_boot_ns))
            return true;
    return false;
}

static bool belongs(const struct task_scanner *scanner, pid_t pid, bool just_began)
{
    if (scanner->spec->system_wide)
        return true;
    if (scanner->app.package && identity_is_member(app_identify(&scanner->app, pid, false, false)))
        return true;
    VEC_EACH (found, &scanner->names.found)
        if (*found == pid)
            return true;
    struct proc_stat stat;
    return just_began && proc_read_stat(pid, pid, &stat) && is_still_target(scanner, stat.parent);
}

static bool main_process_runs(const struct task_scanner *scanner)
{
    VEC_EACH (target, &scanner->targets)
        if (target->is_main && !target->has_ended)
            return true;
    return false;
}

// At the first scan, processes are not new: the children that a target already has are not recorded.
static void find_new_processes(struct task_scanner *scanner, bool first_scan)
{
    pid_list pids = {0};
    proc_list_processes(&pids);
    if (target_follows_name(scanner->spec))
        name_scanner_scan(&scanner->names, &pids, scanner->spec->process, !main_process_runs(scanner));
    struct map present = {0};
    VEC_EACH (pid, &pids) {
        uintptr_t known = map_get(&scanner->known_pids, *pid);
        bool joins = known != TARGET && belongs(scanner, *pid, !known && !first_scan);
        if (joins) {
            VEC_PUSH(&scanner->targets, new_task(*pid, *pid, true, !first_scan));
            map_put(&scanner->known_pids, *pid, TARGET);
        }
        map_put(&present, *pid, joins || known == TARGET ? TARGET : UNRELATED);
    }
    map_free(&scanner->known_pids);
    scanner->known_pids = present;
    VEC_FREE(&pids);
}

// Returns whether any lives.
static bool refresh_targets(struct task_scanner *scanner)
{
    size_t kept = 0;
    bool any_lives = false;
    VEC_EACH (target, &scanner->targets) {
        if (target->has_ended) {
            free(target->process_name);
            continue;
        }
        char argv0[256] = "";
        proc_read_argv0(target->pid, argv0, sizeof argv0);
        target->has_ended = !refresh(scanner, target, text_basename(argv0));
        any_lives |= !target->has_ended;
        scanner->targets.items[kept++] = *target;
    }
    scanner->targets.count = kept;
    scanner->has_found |= any_lives;
    return any_lives;
}

static void report_system_as_target(struct task_scanner *scanner)
{
    if (scanner->spec->system_wide)
        stream_add_trace(scanner->stream,
                         &(struct trace_event){monotonic_ns(), TRACE_KIND(THREAD), TRACE_NO_CPU,
                                               .thread.scope = TARGET_SCOPE(PROCESS)});
}

bool task_scanner_open(struct task_scanner *scanner, const struct recorder *recorder, struct error *error)
{
    const Perfd__RecorderConfig *config = recorder->config;
    *scanner = (struct task_scanner){
        config->spec, recorder->stream,
        .app = {config->spec->app[0] ? config->spec->app : NULL, config->app_uid, config->app_shares_uid}};
    struct target target = {0};
    bool resolved = target_resolve(&target, config->spec, recorder->notes, error);
    VEC_EACH (pid, &target.processes) {
        VEC_PUSH(&scanner->targets, new_task(*pid, *pid, true, false));
        map_put(&scanner->known_pids, *pid, TARGET);
    }
    VEC_EACH (thread, &target.threads)
        VEC_PUSH(&scanner->targets, new_task(thread->pid, thread->tid, false, false));
    target_free(&target);
    if (resolved) {
        report_system_as_target(scanner);
        find_new_processes(scanner, true);
        refresh_targets(scanner);
    }
    return resolved;
}

bool task_scanner_may_return(const struct task_scanner *scanner)
{
    return scanner->spec && (scanner->app.package || target_follows_name(scanner->spec));
}

bool task_scanner_scan(struct task_scanner *scanner)
{
    find_new_processes(scanner, false);
    return refresh_targets(scanner) || task_scanner_may_return(scanner);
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

void task_scanner_write_ends(struct task_scanner *scanner, const struct scanned_task *task)
{
    stream_add_trace(scanner->stream,
                     &(struct trace_event){monotonic_ns(), TRACE_KIND(ENDED), TRACE_NO_CPU, task->tid,
                                           .ended.whole_process = task->whole_process});
}

static void list_thread(struct task_scanner *scanner, const struct scanned_task *target, pid_t tid,
                        scanned_task_list *listed)
{
    bool listed_before = scanner->threads.items;
    struct scanned_task thread = new_task(target->pid, tid, false, listed_before);
    struct scanned_task *known = find_thread(&scanner->threads, tid);
    if (known && known->pid == target->pid) {
        thread = *known;
        known->process_name = NULL;
    }
    if (refresh(scanner, &thread, target->process_name ? target->process_name : ""))
        VEC_PUSH(listed, thread);
    else
        free(thread.process_name);
}

void task_scanner_list_threads(struct task_scanner *scanner)
{
    scanned_task_list listed = {0};
    VEC_RESERVE(&listed, scanner->threads.count);
    pid_list tids = {0};
    VEC_EACH (target, &scanner->targets) {
        if (target->has_ended)
            continue;
        if (!target->whole_process) {
            list_thread(scanner, target, target->tid, &listed);
            continue;
        }
        proc_list_threads(target->pid, &tids);
        VEC_EACH (tid, &tids)
            list_thread(scanner, target, *tid, &listed);
    }
    VEC_FREE(&tids);
    VEC_SORT(&listed, compare_tids);
    // A leader's end is said with its process's, whose readings go by its id.
    VEC_EACH (thread, &scanner->threads)
        if (thread->tid != thread->pid && !find_thread(&listed, thread->tid))
            task_scanner_write_ends(scanner, thread);
    free_tasks(&scanner->threads);
    scanner->threads = listed;
}

void task_scanner_restate(struct task_scanner *scanner)
{
    report_system_as_target(scanner);
    VEC_EACH (task, &scanner->targets)
        forget_reported(task);
    VEC_EACH (task, &scanner->threads)
        forget_reported(task);
}

void task_scanner_close(struct task_scanner *scanner)
{
    name_scanner_free(&scanner->names);
    free_tasks(&scanner->targets);
    free_tasks(&scanner->threads);
    map_free(&scanner->known_pids);
}

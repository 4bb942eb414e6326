#include "daemon/recorder/driver/census.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "daemon/recorder/targets/target.h"

// Values of `known_pids`.
enum {
    STRANGER = 1,
    TARGET
};

static void forget_what_was_said(struct census_task *task)
{
    free(task->process_name);
    task->process_name = NULL;
    for (size_t i = 0; i < RESOURCE_COUNT; i++)
        task->readings[i] = -1;
}

static struct census_task new_task(pid_t pid, pid_t tid, bool whole_process, bool newborn)
{
    struct census_task task = {
        .pid = pid, .tid = tid, .whole_process = whole_process, .newborn = newborn, .is_newcomer = newborn};
    forget_what_was_said(&task);
    return task;
}

// A daemon's first process forks the real one and exits, so a new parent is a reason to think again.
static void decide_whether_main(const struct census *census, struct census_task *task,
                                const struct proc_stat *stat)
{
    // A dying process has no name to read, and a new segment forgets the one that it had.
    if (census->app.package)
        task->is_main =
            task->process_name[0] ? strcmp(task->process_name, census->app.package) == 0 : task->is_main;
    else if (!census->spec->process[0])
        task->is_main = !task->is_newcomer;
    else if (task->whole_process && stat->parent != task->parent && !stat->exiting)
        task->is_main = map_get(&census->known_pids, stat->parent) != TARGET &&
                        proc_has_name(task->pid, census->spec->process);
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
static bool refresh(struct census *census, struct census_task *task, const char *process_name)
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
        stream_add_trace(census->stream,
                         &(struct trace_event){
                             monotonic_ns(),
                             TRACE_KIND(THREAD),
                             TRACE_NO_CPU,
                             task->tid,
                             {task->pid, task->whole_process ? TARGET_SCOPE(PROCESS) : TARGET_SCOPE(THREAD)},
                             {task->name, task->process_name}});
    }
    decide_whether_main(census, task, &stat);
    // A ring ends with its target's events, which go before the target is a zombie, and must see the death.
    if (census->spec->ring_ns && stat.exiting && (!task->whole_process || all_threads_are_exiting(task->pid)))
        return false;
    // A main thread that has exited is a zombie too, while its process lives on.
    return stat.state != 'Z' || (task->whole_process && stat.thread_count > 1);
}

// A target's pid may have become another's since the last look.
static bool is_still_target(const struct census *census, pid_t pid)
{
    struct proc_stat stat;
    if (map_get(&census->known_pids, pid) != TARGET || !proc_read_stat(pid, pid, &stat))
        return false;
    VEC_EACH (target, &census->targets)
        if (target->pid == pid && (!target->start_boot_ns || target->start_boot_ns == stat.start_boot_ns))
            return true;
    return false;
}

static bool belongs(const struct census *census, pid_t pid, bool is_new)
{
    if (census->spec->system_wide)
        return true;
    if (census->app.package && identity_is_member(app_identify(&census->app, pid, false, false)))
        return true;
    VEC_EACH (namesake, &census->namesakes.found)
        if (*namesake == pid)
            return true;
    struct proc_stat stat;
    return is_new && proc_read_stat(pid, pid, &stat) && is_still_target(census, stat.parent);
}

static bool main_process_runs(const struct census *census)
{
    VEC_EACH (target, &census->targets)
        if (target->is_main && !target->has_ended)
            return true;
    return false;
}

// At the first look, processes are not new: the children that a target already has are not recorded.
static void find_newcomers(struct census *census, bool first_look)
{
    pid_list pids = {0};
    proc_list_processes(&pids);
    if (target_follows_name(census->spec))
        namesakes_look(&census->namesakes, &pids, census->spec->process, !main_process_runs(census));
    struct map present = {0};
    VEC_EACH (pid, &pids) {
        uintptr_t known = map_get(&census->known_pids, *pid);
        bool joins = known != TARGET && belongs(census, *pid, !known && !first_look);
        if (joins) {
            VEC_PUSH(&census->targets, new_task(*pid, *pid, true, !first_look));
            map_put(&census->known_pids, *pid, TARGET);
        }
        map_put(&present, *pid, joins || known == TARGET ? TARGET : STRANGER);
    }
    map_free(&census->known_pids);
    census->known_pids = present;
    VEC_FREE(&pids);
}

// Returns whether any lives.
static bool refresh_targets(struct census *census)
{
    size_t kept = 0;
    bool any_lives = false;
    VEC_EACH (target, &census->targets) {
        if (target->has_ended) {
            free(target->process_name);
            continue;
        }
        char argv0[256] = "";
        proc_read_argv0(target->pid, argv0, sizeof argv0);
        target->has_ended = !refresh(census, target, text_basename(argv0));
        any_lives |= !target->has_ended;
        census->targets.items[kept++] = *target;
    }
    census->targets.count = kept;
    census->has_found |= any_lives;
    return any_lives;
}

static void say_system_is_target(struct census *census)
{
    if (census->spec->system_wide)
        stream_add_trace(census->stream,
                         &(struct trace_event){monotonic_ns(), TRACE_KIND(THREAD), TRACE_NO_CPU,
                                               .values = {0, TARGET_SCOPE(PROCESS)}});
}

bool census_open(struct census *census, const struct recorder *recorder, struct error *error)
{
    const Perfd__RecorderConfig *config = recorder->config;
    *census = (struct census){
        config->spec, recorder->stream,
        .app = {config->spec->app[0] ? config->spec->app : NULL, config->app_uid, config->app_shares_uid}};
    struct target target = {0};
    bool resolved = target_resolve(&target, config->spec, recorder->notes, error);
    VEC_EACH (pid, &target.processes) {
        VEC_PUSH(&census->targets, new_task(*pid, *pid, true, false));
        map_put(&census->known_pids, *pid, TARGET);
    }
    VEC_EACH (thread, &target.threads)
        VEC_PUSH(&census->targets, new_task(thread->pid, thread->tid, false, false));
    target_free(&target);
    if (resolved) {
        say_system_is_target(census);
        find_newcomers(census, true);
        refresh_targets(census);
    }
    return resolved;
}

bool census_may_return(const struct census *census)
{
    return census->spec && (census->app.package || target_follows_name(census->spec));
}

bool census_look(struct census *census)
{
    find_newcomers(census, false);
    return refresh_targets(census) || census_may_return(census);
}

static int compare_tids(const void *left, const void *right)
{
    return COMPARE(((const struct census_task *)left)->tid, ((const struct census_task *)right)->tid);
}

static void free_tasks(census_task_list *tasks)
{
    VEC_EACH (task, tasks)
        free(task->process_name);
    VEC_FREE(tasks);
}

static struct census_task *find_thread(const census_task_list *threads, pid_t tid)
{
    return threads->count ? bsearch(&(struct census_task){.tid = tid}, threads->items, threads->count,
                                    sizeof *threads->items, compare_tids)
                          : NULL;
}

void census_say_ended(struct census *census, const struct census_task *task)
{
    stream_add_trace(census->stream, &(struct trace_event){monotonic_ns(), TRACE_KIND(ENDED), TRACE_NO_CPU,
                                                           task->tid, .values = {task->whole_process}});
}

static void list_thread(struct census *census, const struct census_task *target, pid_t tid,
                        census_task_list *listed)
{
    bool listed_before = census->threads.items;
    struct census_task thread = new_task(target->pid, tid, false, listed_before);
    struct census_task *known = find_thread(&census->threads, tid);
    if (known && known->pid == target->pid) {
        thread = *known;
        known->process_name = NULL;
    }
    if (refresh(census, &thread, target->process_name ? target->process_name : ""))
        VEC_PUSH(listed, thread);
    else
        free(thread.process_name);
}

void census_list_threads(struct census *census)
{
    census_task_list listed = {0};
    VEC_RESERVE(&listed, census->threads.count);
    pid_list tids = {0};
    VEC_EACH (target, &census->targets) {
        if (target->has_ended)
            continue;
        if (!target->whole_process) {
            list_thread(census, target, target->tid, &listed);
            continue;
        }
        proc_list_threads(target->pid, &tids);
        VEC_EACH (tid, &tids)
            list_thread(census, target, *tid, &listed);
    }
    VEC_FREE(&tids);
    VEC_SORT(&listed, compare_tids);
    // A leader's end is said with its process's, whose readings go by its id.
    VEC_EACH (thread, &census->threads)
        if (thread->tid != thread->pid && !find_thread(&listed, thread->tid))
            census_say_ended(census, thread);
    free_tasks(&census->threads);
    census->threads = listed;
}

void census_forget_what_was_said(struct census *census)
{
    say_system_is_target(census);
    VEC_EACH (task, &census->targets)
        forget_what_was_said(task);
    VEC_EACH (task, &census->threads)
        forget_what_was_said(task);
}

void census_close(struct census *census)
{
    namesakes_free(&census->namesakes);
    free_tasks(&census->targets);
    free_tasks(&census->threads);
    map_free(&census->known_pids);
}

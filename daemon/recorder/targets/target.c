#include "daemon/recorder/targets/target.h"

#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/base/environment.h"

enum {
    // A recorder's own dozen, and the files of a small program.
    SPARE_DESCRIPTORS = 32
};

static bool has_process(const struct target *target, pid_t pid)
{
    VEC_EACH (known, &target->processes)
        if (*known == pid)
            return true;
    return false;
}

static bool find_process_of(pid_t id, const char *noun, pid_t *pid, struct error *error)
{
    struct proc_status status;
    if (proc_read_status(id, &status)) {
        *pid = status.pid;
        return true;
    }
    // /proc may hide other users' processes.
    if (proc_task_is_gone(id))
        return FAIL(error, ERROR_NOT_FOUND, "%s %d does not exist", noun, id);
    return FAIL(error, ERROR_PERMISSION, "permission to look at %s %d was refused (perfd runs as uid %u); %s",
                noun, id, geteuid(), advice_on_rights());
}

static bool add_process(struct target *target, pid_t id, struct error *error)
{
    pid_t pid = 0;
    if (!find_process_of(id, "process", &pid, error))
        return false;
    if (pid != id)
        return FAIL(error, ERROR_INVALID,
                    "%d is a thread of process %d; name that process, or give %d as a thread", id, pid, id);
    if (!has_process(target, pid))
        VEC_PUSH(&target->processes, pid);
    return true;
}

static bool add_thread(struct target *target, pid_t tid, struct error *error)
{
    pid_t pid = 0;
    if (!find_process_of(tid, "thread", &pid, error))
        return false;
    VEC_EACH (known, &target->threads)
        if (known->tid == tid)
            return true;
    if (!has_process(target, pid))
        VEC_PUSH(&target->threads, (struct target_thread){pid, tid});
    return true;
}

// A main thread that has exited is a zombie too, while its process lives on.
bool target_is_alive(pid_t pid)
{
    struct proc_stat stat;
    if (!proc_read_stat(pid, pid, &stat))
        return false;
    pid_list tids = {0};
    if (stat.state == 'Z')
        proc_list_threads(pid, &tids);
    bool alive = stat.state != 'Z' || tids.count > 1;
    VEC_FREE(&tids);
    return alive;
}

static bool add_named_processes(struct target *target, const Perfd__Spec *spec, note_list *notes,
                                struct error *error)
{
    const char *name = spec->process;
    pid_list all = {0};
    proc_list_processes(&all);
    VEC_EACH (pid, &all)
        if (*pid != getpid() && proc_has_name(*pid, name) && target_is_alive(*pid))
            VEC_PUSH(&target->processes, *pid);
    VEC_FREE(&all);

    if (target->processes.count > 1 && !target_follows_name(spec))
        NOTE(notes, "%zu processes are called %s, and all are recorded", target->processes.count, name);
    return target->processes.count > 0 || target_follows_name(spec) ||
           FAIL(error, ERROR_NOT_FOUND, "no running process is called %s", name);
}

bool target_resolve(struct target *target, const Perfd__Spec *spec, note_list *notes, struct error *error)
{
    for (size_t i = 0; i < spec->n_pids; i++)
        if (!add_process(target, spec->pids[i], error))
            return false;
    for (size_t i = 0; i < spec->n_tids; i++)
        if (!add_thread(target, spec->tids[i], error))
            return false;
    return !spec->process[0] || add_named_processes(target, spec, notes, error);
}

static size_t count_threads(const struct target *target)
{
    size_t threads = target->threads.count;
    struct proc_stat stat;
    VEC_EACH (pid, &target->processes)
        threads += proc_read_stat(*pid, *pid, &stat) ? stat.thread_count : 0;
    return threads;
}

bool target_check_descriptors(const struct target *target, const Perfd__Spec *spec, size_t per_thread,
                              size_t others, struct error *error)
{
    size_t threads = count_threads(target), needed = threads * per_thread + others + SPARE_DESCRIPTORS;
    struct rlimit files;
    if (!threads || getrlimit(RLIMIT_NOFILE, &files) < 0 || needed <= files.rlim_cur)
        return true;
    char name[32];
    target_describe(target, spec, name, sizeof name);
    return FAIL(error, ERROR_LIMIT,
                "%s needs %zu descriptors, %zu for each thread of %zu, and perfd's limit is %llu; raise it "
                "with 'ulimit -n', or record the whole system",
                name, needed, per_thread, threads, (unsigned long long)files.rlim_cur);
}

void target_describe(const struct target *target, const Perfd__Spec *spec, char *name, size_t size)
{
    if (target->processes.count)
        snprintf(name, size, "process %d", target->processes.items[0]);
    else if (target->threads.count)
        snprintf(name, size, "thread %d", target->threads.items[0].tid);
    else
        snprintf(name, size, "%s",
                 spec->app[0]       ? spec->app
                 : spec->process[0] ? spec->process
                                    : "the whole system");
}

void target_free(struct target *target)
{
    VEC_FREE(&target->processes);
    VEC_FREE(&target->threads);
}

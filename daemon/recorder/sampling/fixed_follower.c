#include "daemon/recorder/sampling/follower.h"

#include "common/base/clock.h"

struct fixed_follower {
    struct follower base;
    struct attachments *attachments;
    struct pipeline *pipeline;
    note_list *notes;
    bool follows_processes; // rather than single threads, or CPUs
    pid_list detached;      // processes whose events ended while they did not
};

// Not a later process that has its pid.
static bool outlives_its_exit(const struct perf_record *exit)
{
    struct proc_stat stat;
    uint64_t age_ns = monotonic_ns() - exit->time;
    return proc_read_stat(exit->pid, exit->pid, &stat) && !stat.exiting &&
           stat.start_boot_ns + age_ns <= clock_ns(CLOCK_BOOTTIME);
}

// The kernel reports a detachment as an exit. A leader also seems to exit when another of its threads execs,
// but then the exec is reported next. A fork shows that the pid has been used again.
static void watch_for_detachment(struct fixed_follower *follower, const struct perf_record *record)
{
    pid_list *detached = &follower->detached;
    if (record->type == PERF_RECORD_EXIT && record->pid == record->tid && outlives_its_exit(record))
        VEC_PUSH(detached, record->pid);
    bool has_events = record->type == PERF_RECORD_COMM || record->type == PERF_RECORD_FORK;
    for (size_t i = detached->count; has_events && i-- > 0;)
        if (detached->items[i] == record->pid)
            detached->items[i] = detached->items[--detached->count];
}

static void add(struct follower *base, struct pending_record *pending)
{
    struct fixed_follower *follower = (struct fixed_follower *)base;
    if (follower->follows_processes)
        watch_for_detachment(follower, &pending->record);
    pipeline_add(follower->pipeline, pending);
}

static void attach_detached(struct follower *base)
{
    struct fixed_follower *follower = (struct fixed_follower *)base;
    VEC_EACH (pid, &follower->detached) {
        struct error error;
        bool attached = attachments_add_again(follower->attachments, *pid, &error);
        if (attached || error_is(&error, ERROR_NOT_FOUND))
            NOTE(follower->notes, "a program that gains privileges, such as a setuid one, was run; its first "
                                  "few milliseconds were missed");
        else
            NOTE_PROBLEM(follower->notes,
                         "process %d ran a program that gains privileges, such as a setuid one, and was not "
                         "sampled from then on: %s",
                         *pid, error.message);
        pipeline_doubt_tasks(follower->pipeline);
        if (attached)
            pipeline_adopt(follower->pipeline, *pid, ALL_THREADS);
    }
    follower->detached.count = 0;
}

static void free_follower(struct follower *base)
{
    VEC_FREE(&((struct fixed_follower *)base)->detached);
    free(base);
}

static bool attach(const Perfd__Spec *spec, const struct target *target, struct attachments *attachments,
                   struct pipeline *pipeline, struct error *error)
{
    VEC_EACH (pid, &target->processes) {
        if (!attachments_add_process(attachments, *pid, spec->command[0], error))
            return false;
        pipeline_read_process(pipeline, *pid);
        // A command is nobody's target until its exec.
        if (!spec->command[0])
            pipeline_adopt(pipeline, *pid, ALL_THREADS);
    }
    VEC_EACH (thread, &target->threads) {
        if (!attachments_add_thread(attachments, thread->pid, thread->tid, error))
            return false;
        pipeline_read_process(pipeline, thread->pid);
        pipeline_adopt(pipeline, thread->pid, thread->tid);
    }
    if (!spec->system_wide)
        return true;

    if (!attachments_add_system(attachments, error))
        return false;
    pid_list pids = {0};
    proc_list_processes(&pids);
    VEC_EACH (pid, &pids) {
        pipeline_read_process(pipeline, *pid);
        pipeline_adopt(pipeline, *pid, ALL_THREADS);
    }
    VEC_FREE(&pids);
    return true;
}

struct follower *fixed_follower_start(const struct recorder *recorder, const struct target *target,
                                      struct attachments *attachments, struct pipeline *pipeline,
                                      struct error *error)
{
    const Perfd__Spec *spec = recorder->config->spec;
    if (!attachments_check_room(attachments, target, spec, error) ||
        !attach(spec, target, attachments, pipeline, error))
        return NULL;
    struct fixed_follower *follower = NEW_WITH(
        struct fixed_follower,
        .base = {.add = add, .act = attach_detached, .free = free_follower, .next_look_ns = UINT64_MAX},
        .attachments = attachments, .pipeline = pipeline, .notes = recorder->notes,
        .follows_processes = !spec->system_wide && target->threads.count == 0);
    return &follower->base;
}

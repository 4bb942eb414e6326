#include <inttypes.h>

#include "common/base/clock.h"
#include "daemon/recorder/sampling/follower.h"
#include "daemon/recorder/targets/name_scanner.h"

#define LOOK_WHILE_ABSENT_NS (100 * NS_PER_MS)
#define LOOK_WHILE_PRESENT_NS NS_PER_SECOND

// Values of `processes`.
enum {
    DESCENDANT = 1, // it inherited its events, and may outlive the process that has the name
    NAMED
};

struct named_follower {
    struct follower base;
    struct follower *attached; // keeps the events on the processes that have been found
    const struct recorder *recorder;
    struct attachments *attachments;
    struct pipeline *pipeline;
    struct name_scanner scanner;
    struct map processes; // that have events, or refused them
    size_t named_count;
};

static void set_status(struct named_follower *follower, pid_t pid, uintptr_t status)
{
    bool was_named = map_get(&follower->processes, pid) == NAMED;
    follower->named_count += (status == NAMED) - was_named;
    if (was_named && status != NAMED)
        follower->base.next_look_ns = 0;
    if (status)
        map_put(&follower->processes, pid, status);
    else
        map_remove(&follower->processes, pid);
}

static void add(struct follower *base, struct pending_record *pending)
{
    struct named_follower *follower = (struct named_follower *)base;
    const struct perf_record *record = &pending->record;
    if (record->pid == record->tid && (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT))
        set_status(follower, record->pid, record->type == PERF_RECORD_FORK ? DESCENDANT : 0);
    follower->attached->add(follower->attached, pending);
}

static void look(struct follower *base)
{
    struct named_follower *follower = (struct named_follower *)base;
    pid_list all = {0};
    proc_list_processes(&all);
    name_scanner_scan(&follower->scanner, &all, follower->recorder->config->spec->process,
                      !follower->named_count);
    VEC_FREE(&all);
    base->next_look_ns =
        monotonic_ns() + (follower->named_count ? LOOK_WHILE_PRESENT_NS : LOOK_WHILE_ABSENT_NS);
}

static void attach(struct named_follower *follower, pid_t pid)
{
    const char *name = follower->recorder->config->spec->process;
    struct error error;
    struct proc_stat stat;
    if (attachments_add_process(follower->attachments, pid, false, &error)) {
        pipeline_read_process(follower->pipeline, pid);
        pipeline_adopt(follower->pipeline, pid, ALL_THREADS);
        follower->base.is_waiting = false;
        if (proc_read_stat(pid, pid, &stat))
            NOTE(follower->recorder->notes,
                 "up to %" PRIu64 " ms at the start of process %d were missed, before perfd found it",
                 (clock_ns(CLOCK_BOOTTIME) - stat.start_boot_ns) / NS_PER_MS + 1, pid);
    } else if (error_is(&error, ERROR_NOT_FOUND)) {
        return;
    } else {
        NOTE_PROBLEM(follower->recorder->notes, "a process called %s is left out: %s", name, error.message);
    }
    set_status(follower, pid, NAMED);
}

static void act(struct follower *base)
{
    struct named_follower *follower = (struct named_follower *)base;
    follower->attached->act(follower->attached);
    VEC_EACH (pid, &follower->scanner.found)
        if (map_get(&follower->processes, *pid))
            set_status(follower, *pid, NAMED);
        else
            attach(follower, *pid);
    follower->scanner.found.count = 0;
}

static void free_follower(struct follower *base)
{
    struct named_follower *follower = (struct named_follower *)base;
    follower->attached->free(follower->attached);
    name_scanner_free(&follower->scanner);
    map_free(&follower->processes);
    free(follower);
}

struct follower *named_follower_start(const struct recorder *recorder, const struct target *target,
                                      struct attachments *attachments, struct pipeline *pipeline,
                                      struct error *error)
{
    struct follower *attached = fixed_follower_start(recorder, target, attachments, pipeline, error);
    if (!attached)
        return NULL;
    struct named_follower *follower = NEW_WITH(
        struct named_follower,
        .base = {add, look, act, free_follower, .is_waiting = !target->processes.count, .may_return = true},
        .attached = attached, .recorder = recorder, .attachments = attachments, .pipeline = pipeline);
    VEC_EACH (pid, &target->processes)
        set_status(follower, *pid, NAMED);
    return &follower->base;
}

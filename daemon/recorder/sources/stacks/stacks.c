#include "daemon/recorder/sources/stacks/stacks.h"

#include <stdio.h>

#include "common/base/clock.h"
#include "daemon/recorder/sources/stacks/coverage.h"
#include "daemon/recorder/sources/stacks/follower.h"
#include "daemon/recorder/sources/stacks/pipeline.h"
#include "daemon/recorder/target.h"

#define EXIT_CHECK_INTERVAL_NS (100 * NS_PER_MS)
// After a task record, more are left to gather for this long, so that a storm of them is not a storm of
// wake-ups.
#define TASK_RECORD_PAUSE_NS (5 * NS_PER_MS)

struct stacks {
    struct stream *stream;
    note_list *notes;
    struct target target;
    event_list events;
    ring_list rings;
    struct attachments *attachments;
    struct pipeline *pipeline;
    struct follower *follower; // if the target is an app

    uint64_t next_exit_check_ns, task_rings_paused_until_ns, settled_ns;
    bool follows_processes; // rather than single threads, or CPUs
    bool behind;            // the pipeline has work that it could do now
    struct coverage coverage;
    pid_list detached; // processes whose events ended while they did not
};

static void name_target(const struct target *target, char *name, size_t size)
{
    if (target->processes.count)
        snprintf(name, size, "process %d", target->processes.items[0]);
    else if (target->threads.count)
        snprintf(name, size, "thread %d", target->threads.items[0].tid);
    else
        snprintf(name, size, "the whole system");
}

static bool attach(struct stacks *stacks, const Perfd__RecorderConfig *config, struct error *error)
{
    const Perfd__Spec *spec = config->spec;
    if (spec->app[0])
        return (stacks->follower = follower_start(config, stacks->attachments, stacks->pipeline,
                                                  stacks->stream, stacks->notes, error));
    VEC_EACH (pid, &stacks->target.processes) {
        if (!attachments_add_process(stacks->attachments, *pid, spec->command[0], error))
            return false;
        pipeline_read_process(stacks->pipeline, *pid);
    }
    VEC_EACH (thread, &stacks->target.threads) {
        if (!attachments_add_thread(stacks->attachments, thread->pid, thread->tid, error))
            return false;
        pipeline_read_process(stacks->pipeline, thread->pid);
    }
    if (!spec->system_wide)
        return true;

    if (!attachments_add_system(stacks->attachments, error))
        return false;
    pid_list pids = {0};
    proc_list_processes(&pids);
    VEC_EACH (pid, &pids)
        pipeline_read_process(stacks->pipeline, *pid);
    VEC_FREE(&pids);
    return true;
}

static bool start(struct stacks *stacks, const Perfd__RecorderConfig *config, struct error *error)
{
    const Perfd__Spec *spec = config->spec;
    char target_name[32];
    if (!target_resolve(&stacks->target, spec, stacks->notes, error))
        return false;
    name_target(&stacks->target, target_name, sizeof target_name);
    if (!events_prepare(&stacks->events, config, spec->app[0] ? spec->app : target_name, stacks->notes,
                        error) ||
        !rings_open(&stacks->rings,
                    spec->buffer_bytes ? spec->buffer_bytes : events_ring_size(&stacks->events),
                    stacks->notes, error) ||
        !(stacks->pipeline = pipeline_open(spec, &stacks->events, rings_cpu_count(&stacks->rings),
                                           stacks->stream, stacks->notes, error)))
        return false;
    stacks->follows_processes = !spec->system_wide && stacks->target.threads.count == 0;
    stacks->attachments = attachments_new(&stacks->events, &stacks->rings, stacks->notes);
    if (!attach(stacks, config, error))
        return false;

    VEC_EACH (event, &stacks->events) {
        Perfd__Event description = events_describe(event);
        stream_add_event(stacks->stream, &description);
    }
    coverage_begin(&stacks->coverage, &stacks->events, &stacks->target.processes, spec->system_wide);
    stacks->settled_ns = monotonic_ns();
    stream_begin(stacks->stream);
    return attachments_go(stacks->attachments, error);
}

struct stacks *stacks_start(const Perfd__RecorderConfig *config, struct stream *stream, note_list *notes,
                            struct error *error)
{
    struct stacks *stacks = NEW(struct stacks);
    stacks->stream = stream;
    stacks->notes = notes;
    if (!start(stacks, config, error)) {
        stacks_close(stacks);
        return NULL;
    }
    return stacks;
}

static void pass_on(struct stacks *stacks, struct pending_record *pending)
{
    if (stacks->follower)
        follower_add(stacks->follower, pending);
    else
        pipeline_add(stacks->pipeline, pending);
}

static void take_sample(struct stacks *stacks, const struct ring *ring, const struct perf_event_header *raw)
{
    int event = attachments_event_of(stacks->attachments, perf_sample_id(raw));
    struct pending_record pending = {.event = event, .cpu = ring->cpu, .cpu_index = ring->cpu_index};
    if (event >= 0 &&
        perf_record_parse_sample(raw, &stacks->events.items[event].attributes, &pending.record)) {
        // A counter's interrupt can come a moment late, in the kernel. What it counted was user code.
        if (stacks->events.items[event].attributes.exclude_kernel &&
            (pending.record.sample.registers || pending.record.sample.chain_length))
            pending.record.sample.in_kernel = false;
        coverage_add_sample(&stacks->coverage, event, pending.record.sample.period);
        pass_on(stacks, &pending);
    } else {
        NOTE_PROBLEM(stacks->notes, "the kernel sent samples that could not be read, and they were left out");
    }
}

// The kernel takes its events off a process that execs a setuid program, and reports that as an exit. A
// leader also seems to exit when another of its threads execs, but then the exec is reported next.
static void watch_for_detachment(struct stacks *stacks, const struct perf_record *record)
{
    struct proc_stat stat;
    if (record->type == PERF_RECORD_EXIT && record->pid == record->tid && stacks->follows_processes &&
        proc_read_stat(record->pid, record->pid, &stat) && !stat.exiting)
        VEC_PUSH(&stacks->detached, record->pid);
    for (size_t i = stacks->detached.count; record->type == PERF_RECORD_COMM && i-- > 0;)
        if (stacks->detached.items[i] == record->pid)
            stacks->detached.items[i] = stacks->detached.items[--stacks->detached.count];
}

// After a gap in the task records, every process is read again.
static void declare_gap(struct stacks *stacks)
{
    pipeline_add(stacks->pipeline,
                 &(struct pending_record){.record = {.type = PERF_RECORD_LOST, .time = monotonic_ns()}});
}

static void attach_detached(struct stacks *stacks)
{
    VEC_EACH (pid, &stacks->detached) {
        struct error error;
        bool attached = attachments_add_again(stacks->attachments, *pid, &error);
        if (attached || error_is(&error, ERROR_NOT_FOUND))
            NOTE(stacks->notes, "a program that gains privileges, such as a setuid one, was run; its first "
                                "few milliseconds were missed");
        else
            NOTE_PROBLEM(stacks->notes,
                         "process %d ran a program that gains privileges, such as a setuid one, and was not "
                         "sampled from then on: %s",
                         *pid, error.message);
        declare_gap(stacks);
    }
    stacks->detached.count = 0;
}

static void take_record(const struct ring *ring, const struct perf_event_header *raw, void *context)
{
    struct stacks *stacks = context;
    if (raw->type == PERF_RECORD_SAMPLE) {
        take_sample(stacks, ring, raw);
        return;
    }
    struct pending_record pending = {0};
    const struct perf_record *record = &pending.record;
    if (!perf_record_parse(raw, &pending.record))
        return;

    if (record->type == PERF_RECORD_THROTTLE)
        stream_add_loss(stacks->stream, PERFD__LOSS_CAUSE__LOSS_CAUSE_THROTTLED, 1, record->time,
                        record->time);
    else if (record->type == PERF_RECORD_LOST)
        stream_add_loss(stacks->stream,
                        ring->for_samples ? PERFD__LOSS_CAUSE__LOSS_CAUSE_RING_FULL
                                          : PERFD__LOSS_CAUSE__LOSS_CAUSE_TASK_RECORDS,
                        record->lost, MIN(ring->read_until_ns, record->time), record->time);
    else if (record->type == PERF_RECORD_FORK)
        attachments_notice_fork(stacks->attachments, record);

    if (record->type == PERF_RECORD_LOST && ring->for_samples)
        stacks->coverage.lost += record->lost;
    if (!ring->for_samples) {
        watch_for_detachment(stacks, record);
        stacks->task_rings_paused_until_ns = record->time + TASK_RECORD_PAUSE_NS;
        pass_on(stacks, &pending);
    }
}

static void drain(struct stacks *stacks)
{
    rings_drain(&stacks->rings, monotonic_ns(), take_record, stacks);
}

uint64_t stacks_prepare_wait(const struct stacks *stacks, poll_list *waits)
{
    bool paused = monotonic_ns() < stacks->task_rings_paused_until_ns;
    VEC_EACH (ring, &stacks->rings)
        if (ring->for_samples || !paused)
            VEC_PUSH(waits, (struct pollfd){.fd = perf_ring_fd(ring->kernel), .events = POLLIN});
    VEC_PUSH(waits, (struct pollfd){.fd = pipeline_wait_fd(stacks->pipeline), .events = POLLIN});
    uint64_t wake_ns = stacks->behind ? 0
                       : paused       ? stacks->task_rings_paused_until_ns
                                      : stacks->next_exit_check_ns;
    return stacks->follower ? MIN(wake_ns, follower_next_look_ns(stacks->follower)) : wake_ns;
}

bool stacks_work(struct stacks *stacks)
{
    uint64_t now = monotonic_ns();
    bool check_exits = now >= stacks->next_exit_check_ns;
    if (check_exits) {
        stacks->next_exit_check_ns = now + EXIT_CHECK_INTERVAL_NS;
        attachments_mark_ended(stacks->attachments);
    }
    if (stacks->follower)
        follower_look(stacks->follower);
    drain(stacks);
    attach_detached(stacks);
    // An app that has no process may yet have one again.
    bool goes_on = !check_exits || attachments_close_ended(stacks->attachments) || stacks->follower;
    if (stacks->follower)
        follower_act(stacks->follower);
    stacks->behind = pipeline_catch_up(stacks->pipeline);
    return goes_on;
}

bool stacks_is_waiting(const struct stacks *stacks)
{
    return stacks->follower && !follower_has_found(stacks->follower);
}

static void reveal_losses(struct stacks *stacks)
{
    drain(stacks);
    VEC_EACH (ring, &stacks->rings)
        if (!perf_ring_reveal_loss(ring->kernel))
            NOTE_PROBLEM(stacks->notes,
                         "a ring of CPU %d was full, and more may have been lost than is counted", ring->cpu);
    drain(stacks);
}

void stacks_settle(struct stacks *stacks)
{
    reveal_losses(stacks);
    pipeline_sweep(stacks->pipeline);

    uint64_t now = monotonic_ns();
    size_t revived = attachments_revive_cpus(stacks->attachments);
    if (revived) {
        stream_add_loss(stacks->stream, PERFD__LOSS_CAUSE__LOSS_CAUSE_CPU_ONLINE, revived, stacks->settled_ns,
                        now);
        // Forks and mappings on that CPU were missed too, and its events have new ids.
        declare_gap(stacks);
    }
    stacks->settled_ns = now;
}

bool stacks_stop(struct stacks *stacks)
{
    attachments_stop(stacks->attachments);
    attachments_mark_ended(stacks->attachments);
    reveal_losses(stacks);
    if (stacks->follower)
        follower_act(stacks->follower);
    pipeline_finish(stacks->pipeline);
    bool shared = stacks->follower && follower_has_seen_strangers(stacks->follower);
    if (shared && stacks->coverage.lost)
        NOTE(stacks->notes, "other apps that started during the session shared its buffers, so some of the "
                            "lost samples may be theirs");
    for (size_t event = 0; !shared && event < stacks->events.count; event++)
        coverage_judge(&stacks->coverage, event, attachments_count(stacks->attachments, event),
                       stacks->notes);
    return attachments_close_ended(stacks->attachments) || stacks->follower;
}

void stacks_close(struct stacks *stacks)
{
    if (!stacks)
        return;
    follower_free(stacks->follower);
    attachments_free(stacks->attachments);
    pipeline_close(stacks->pipeline);
    rings_close(&stacks->rings);
    coverage_free(&stacks->coverage);
    VEC_FREE(&stacks->detached);
    VEC_FREE(&stacks->events);
    target_free(&stacks->target);
    free(stacks);
}

#include "daemon/recorder/sampling/sampler.h"

#include "common/base/clock.h"

#define LOSS(name) PERFD__LOSS_CAUSE__LOSS_CAUSE_##name

// An event ends a moment after its last thread's exit is recorded. Asking costs a step for each thread, so it
// is done only for a while after an exit, and now and then in case such a record was lost.
#define EXIT_CHECK_INTERVAL_NS (50 * NS_PER_MS)
#define EXIT_CHECKS_LAST_NS (300 * NS_PER_MS)
#define RARE_EXIT_CHECK_NS (2 * NS_PER_SECOND)
// What a sample needs from /proc or from a process's memory goes with the process.
#define LONGEST_SLEEP_NS (100 * NS_PER_MS)
// After a task record, more are left to gather for this long, so that a storm of them is not a storm of
// wake-ups.
#define TASK_RECORD_PAUSE_NS (5 * NS_PER_MS)

bool sampler_find_target(struct sampler *sampler, struct recorder *recorder, struct error *error)
{
    const Perfd__Spec *spec = recorder->config->spec;
    sampler->recorder = recorder;
    if (!target_resolve(&sampler->target, spec, recorder->notes, error))
        return false;
    target_describe(&sampler->target, spec, sampler->target_name, sizeof sampler->target_name);
    return true;
}

bool sampler_attach(struct sampler *sampler,
                    bool (*screen)(struct sampler *sampler, struct pending_record *pending),
                    record_handler *take, struct error *error)
{
    const struct recorder *recorder = sampler->recorder;
    const Perfd__Spec *spec = recorder->config->spec;
    sampler->screen = screen;
    if (!cpu_buffers_open(&sampler->buffers, events_buffer_kinds(&sampler->events),
                          spec->buffer_bytes ? spec->buffer_bytes : events_buffer_size(&sampler->events),
                          recorder->notes, error) ||
        !(sampler->pipeline = pipeline_open(spec, &sampler->events, cpu_buffers_cpu_count(&sampler->buffers),
                                            recorder->stream, recorder->notes, take, sampler, error)))
        return false;
    sampler->attachments = attachments_new(&sampler->events, &sampler->buffers, recorder->notes);
    if (spec->app[0])
        sampler->follower = app_follower_start(recorder, sampler->attachments, sampler->pipeline, error);
    else
        sampler->follower = (target_follows_name(spec) ? named_follower_start : fixed_follower_start)(
            recorder, &sampler->target, sampler->attachments, sampler->pipeline, error);
    return sampler->follower;
}

bool sampler_go(struct sampler *sampler, struct error *error)
{
    sampler->settled_ns = monotonic_ns();
    stream_begin(sampler->recorder->stream);
    return attachments_go(sampler->attachments, error);
}

static bool parse_sample(const struct perf_event_header *raw, const struct perf_event_attr *attributes,
                         struct perf_record *record)
{
    if (!perf_record_parse_sample(raw, attributes, record))
        return false;
    // A counter's interrupt can come a moment late, in the kernel. What it counted was user code.
    if (attributes->exclude_kernel && (record->sample.registers || record->sample.chain_length))
        record->sample.in_kernel = false;
    return true;
}

static void take_event(struct sampler *sampler, const struct cpu_buffer *buffer,
                       const struct perf_event_header *raw)
{
    uint64_t id = perf_record_id(raw);
    int event = attachments_event_of(sampler->attachments, id);
    struct pending_record pending = {
        .id = id, .event = event, .cpu = buffer->cpu, .cpu_index = buffer->cpu_index};
    if (event < 0 || !(raw->type == PERF_RECORD_SAMPLE
                           ? parse_sample(raw, &sampler->events.items[event].attributes, &pending.record)
                           : perf_record_parse(raw, &pending.record)))
        NOTE_PROBLEM(sampler->recorder->notes,
                     "the kernel sent samples that could not be read, and they were left out");
    else if (sampler->screen(sampler, &pending))
        sampler->follower->add(sampler->follower, &pending);
}

static void count_loss(struct sampler *sampler, const struct cpu_buffer *buffer,
                       const struct perf_record *lost)
{
    uint64_t first_ns = MIN(buffer->read_until_ns, lost->time);
    if (buffer->kind == BUFFER_SWITCHES)
        pipeline_add_gap(sampler->pipeline, first_ns, lost->time, lost->lost);
    else
        stream_add_loss(sampler->recorder->stream,
                        buffer->kind == BUFFER_SAMPLES ? LOSS(RING_FULL) : LOSS(TASK_RECORDS), lost->lost,
                        first_ns, lost->time);
    sampler->lost_samples += buffer->kind == BUFFER_SAMPLES ? lost->lost : 0;
}

static void take_record(const struct cpu_buffer *buffer, const struct perf_event_header *raw, void *context)
{
    struct sampler *sampler = context;
    if (raw->type == PERF_RECORD_SAMPLE || raw->type == PERF_RECORD_SWITCH ||
        raw->type == PERF_RECORD_SWITCH_CPU_WIDE) {
        take_event(sampler, buffer, raw);
        return;
    }
    struct pending_record pending = {0};
    const struct perf_record *record = &pending.record;
    if (!perf_record_parse(raw, &pending.record))
        return;

    if (record->type == PERF_RECORD_THROTTLE)
        stream_add_loss(sampler->recorder->stream, LOSS(THROTTLED), 1, record->time, record->time);
    else if (record->type == PERF_RECORD_LOST)
        count_loss(sampler, buffer, record);
    else if (record->type == PERF_RECORD_FORK)
        attachments_notice_fork(sampler->attachments, record);
    else if (record->type == PERF_RECORD_EXIT)
        sampler->exit_heard_ns = record->time;

    if (buffer->kind == BUFFER_TASKS) {
        sampler->task_buffers_paused_until_ns = record->time + TASK_RECORD_PAUSE_NS;
        sampler->follower->add(sampler->follower, &pending);
    }
}

void sampler_drain(struct sampler *sampler, uint64_t until_ns)
{
    cpu_buffers_drain(&sampler->buffers, until_ns, take_record, sampler);
}

static uint64_t next_exit_check_ns(const struct sampler *sampler)
{
    bool is_expected = sampler->exit_checked_ns < sampler->exit_heard_ns + EXIT_CHECKS_LAST_NS;
    return sampler->exit_checked_ns + (is_expected ? EXIT_CHECK_INTERVAL_NS : RARE_EXIT_CHECK_NS);
}

uint64_t sampler_prepare_wait(void *state, poll_list *waits)
{
    const struct sampler *sampler = state;
    uint64_t now = monotonic_ns();
    bool paused = now < sampler->task_buffers_paused_until_ns;
    VEC_EACH (buffer, &sampler->buffers)
        if (buffer->kind != BUFFER_TASKS || !paused)
            VEC_PUSH(waits, (struct pollfd){.fd = perf_buffer_fd(buffer->kernel), .events = POLLIN});
    VEC_PUSH(waits, (struct pollfd){.fd = pipeline_wait_fd(sampler->pipeline), .events = POLLIN});
    uint64_t wake_ns = sampler->behind ? 0
                       : paused        ? sampler->task_buffers_paused_until_ns
                                       : MIN(next_exit_check_ns(sampler), now + LONGEST_SLEEP_NS);
    wake_ns = MIN(wake_ns, joiner_wake_ns(pipeline_joiner(sampler->pipeline)));
    return MIN(wake_ns, sampler->follower->next_look_ns);
}

bool sampler_work(void *state)
{
    struct sampler *sampler = state;
    struct follower *follower = sampler->follower;
    uint64_t now = monotonic_ns();
    bool check_exits = now >= next_exit_check_ns(sampler);
    if (check_exits) {
        sampler->exit_checked_ns = now;
        attachments_mark_ended(sampler->attachments);
    }
    if (now >= follower->next_look_ns)
        follower->look(follower);
    sampler_drain(sampler, monotonic_ns());
    follower->act(follower);
    bool goes_on = !check_exits || attachments_close_ended(sampler->attachments) || follower->may_return;
    sampler->behind = pipeline_catch_up(sampler->pipeline);
    if (sampler->recorder->is_real_time)
        cpu_buffers_leave_busy_cpu(&sampler->buffers);
    return goes_on;
}

bool sampler_is_waiting(void *state)
{
    return ((struct sampler *)state)->follower->is_waiting;
}

static void reveal_losses(struct sampler *sampler)
{
    sampler_drain(sampler, monotonic_ns());
    VEC_EACH (buffer, &sampler->buffers)
        if (!perf_buffer_reveal_loss(buffer->kernel) || buffer->may_hide_loss)
            NOTE_PROBLEM(sampler->recorder->notes,
                         "a ring of CPU %d was full, and more may have been lost than is counted",
                         buffer->cpu);
    sampler_drain(sampler, monotonic_ns());
}

void sampler_settle(void *state)
{
    struct sampler *sampler = state;
    reveal_losses(sampler);
    pipeline_sweep(sampler->pipeline);

    uint64_t now = monotonic_ns();
    size_t revived = attachments_revive_cpus(sampler->attachments);
    if (revived) {
        stream_add_loss(sampler->recorder->stream, LOSS(CPU_ONLINE), revived, sampler->settled_ns, now);
        pipeline_add_gap(sampler->pipeline, sampler->settled_ns, monotonic_ns(), 0);
        // Forks and mappings on that CPU were missed too, and its events have new ids.
        pipeline_doubt_tasks(sampler->pipeline);
    }
    sampler->settled_ns = now;
}

bool sampler_stop(void *state)
{
    struct sampler *sampler = state;
    attachments_stop(sampler->attachments);
    attachments_mark_ended(sampler->attachments);
    reveal_losses(sampler);
    sampler->follower->act(sampler->follower);
    pipeline_finish(sampler->pipeline);
    return attachments_close_ended(sampler->attachments) || sampler->follower->may_return;
}

void sampler_close(struct sampler *sampler)
{
    if (sampler->follower)
        sampler->follower->free(sampler->follower);
    attachments_free(sampler->attachments);
    pipeline_close(sampler->pipeline);
    cpu_buffers_close(&sampler->buffers);
    VEC_FREE(&sampler->events);
    target_free(&sampler->target);
}

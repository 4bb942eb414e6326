// The `stacks` source: samples events on a target, and gives the stream their call stacks.
#include "daemon/recorder/sources/stacks/coverage.h"

struct stacks {
    struct sampler sampler;
    struct coverage coverage;
};

static bool count_sample(struct sampler *sampler, struct pending_record *pending)
{
    coverage_add_sample(&((struct stacks *)sampler)->coverage, pending->event, pending->record.sample.period);
    return true;
}

// Whether any code that runs gives samples of it.
static bool comes_evenly(const struct event_type *event)
{
    return event->type == PERF_TYPE_HARDWARE
               ? event->config == PERF_COUNT_HW_CPU_CYCLES || event->config == PERF_COUNT_HW_INSTRUCTIONS
               : event_is_clock(event);
}

static bool take_sample(void *context, struct thread *thread, const struct pending_record *pending)
{
    struct sampler *sampler = context;
    const struct perf_record *record = &pending->record;
    if (record->type == PERF_RECORD_EXIT)
        coverage_add_exit(&((struct stacks *)sampler)->coverage, record->tid);
    if (record->type != PERF_RECORD_SAMPLE)
        return true;
    struct stream_sample sample = {
        .time = record->time,
        .weight = record->sample.period,
        .thread = thread,
        .event = pending->event,
        .cpu = pending->cpu,
    };
    if (!pipeline_walk(sampler->pipeline, &record->sample, &sample))
        return false;
    const struct sampled_event *event = &sampler->events.items[pending->event];
    if (comes_evenly(&event->type))
        joiner_add(pipeline_joiner(sampler->pipeline), &record->sample, &sample, events_rate(event));
    else
        stream_add_sample(sampler->recorder->stream, &sample);
    return true;
}

static void close_stacks(void *state)
{
    struct stacks *stacks = state;
    sampler_close(&stacks->sampler);
    coverage_free(&stacks->coverage);
}

static bool start(void *state, struct recorder *recorder, struct error *error)
{
    struct stacks *stacks = state;
    struct sampler *sampler = &stacks->sampler;
    if (!sampler_find_target(sampler, recorder, error) ||
        !events_prepare(&sampler->events, recorder->config, sampler->target_name, recorder->notes, error) ||
        !sampler_attach(sampler, count_sample, take_sample, error))
        return false;
    VEC_EACH (event, &sampler->events) {
        Perfd__Event description = events_describe(event);
        stream_add_event(recorder->stream, &description);
    }
    coverage_begin(&stacks->coverage, sampler);
    return sampler_go(sampler, error);
}

static void settle(void *state)
{
    sampler_settle(state);
    coverage_update(&((struct stacks *)state)->coverage);
}

static bool stop(void *state)
{
    struct stacks *stacks = state;
    struct sampler *sampler = &stacks->sampler;
    bool target_lives = sampler_stop(sampler);
    if (sampler->follower->has_seen_others && sampler->lost_samples)
        NOTE(sampler->recorder->notes,
             "other apps that started during the session shared its buffers, so some of the lost "
             "samples may be theirs");
    coverage_finish(&stacks->coverage);
    return target_lives;
}

const struct driver stacks_driver = {
    .state_size = sizeof(struct stacks),
    .start = start,
    .prepare_wait = sampler_prepare_wait,
    .work = sampler_work,
    .stop = stop,
    .close = close_stacks,
    .is_waiting = sampler_is_waiting,
    .settle = settle,
    .real_time = true,
};

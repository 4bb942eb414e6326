// The `offcpu` and `looper` sources: where the target's threads wait, and for how long.
#include "daemon/recorder/sources/waits/waits.h"
#include "common/base/clock.h"
#include "daemon/recorder/sampling/sampler.h"

// A wait that has no stack from an event gets one if it lasts until the next look.
#define LOOK_INTERVAL_NS (100 * NS_PER_MS)
#define FLOOD_LOOK_INTERVAL_NS (SHORTEST_LONG_WAIT_NS / 2)

enum {
    // About a millisecond of work.
    LOOKS_AT_A_TIME = 16
};

struct waits {
    struct sampler sampler;
    struct wait_events events;
    struct waiters *waiters;
    struct flood flood;
    uint64_t looked_ns;
    uint64_t end_ns; // events are disabled one by one, so later records are not a whole sequence
};

static bool classify(struct sampler *sampler, struct pending_record *pending)
{
    const struct waits *waits = (struct waits *)sampler;
    return pending->record.time < waits->end_ns && wait_events_classify(&waits->events, pending);
}

static bool take(void *context, struct thread *thread, const struct pending_record *pending)
{
    const struct waits *waits = context;
    if (!waiters_take(waits->waiters, waits->sampler.pipeline, thread, pending))
        return false;
    if (thread || pending->record.type == RECORD_REPORT_ONGOING)
        stream_reach(waits->sampler.recorder->stream, pending->record.time);
    return true;
}

// Each snapshot follows the records from before it, which show whether the thread ran meanwhile.
static void look(struct waits *waits, size_t limit)
{
    for (struct pending_record snapshot; limit > 0 && waiters_look(waits->waiters, &snapshot); limit--) {
        sampler_drain(&waits->sampler, snapshot.record.time);
        pipeline_add(waits->sampler.pipeline, &snapshot);
    }
}

static void report_ongoing(struct waits *waits, uint64_t time_ns)
{
    pipeline_add(waits->sampler.pipeline,
                 &(struct pending_record){.record = {.type = RECORD_REPORT_ONGOING, .time = time_ns}});
}

static void describe(const struct waits *waits, const struct recorder *recorder)
{
    Perfd__Event event = PERFD__EVENT__INIT;
    event.name = "off-cpu";
    event.unit = "ns";
    event.period = 1;
    event.kernel = waits->events.samples_stacks;
    event.position = MAX(recorder->config->spec->n_events, 1);
    event.off_cpu = true;
    if (recorder->sources & SOURCE_BIT(SOURCE_OFFCPU))
        stream_add_event(recorder->stream, &event);
}

static bool start(void *state, struct recorder *recorder, struct error *error)
{
    struct waits *waits = state;
    waits->end_ns = UINT64_MAX;
    struct sampler *sampler = &waits->sampler;
    if (!sampler_find_target(sampler, recorder, error) ||
        !wait_events_choose(&waits->events, &sampler->events, recorder, sampler->target_name, error))
        return false;
    waits->waiters = waiters_new(recorder, &waits->flood, waits->events.infers_polls);
    describe(waits, recorder);
    if (!sampler_attach(sampler, classify, take, error) || !sampler_go(sampler, error))
        return false;
    if (sampler->events.items[sampler->events.count - 1].is_on_request)
        flood_init(&waits->flood, sampler->attachments, sampler->events.count - 2);
    recorder->has_switches = true;
    waiters_begin(waits->waiters, monotonic_ns());
    // Before anyone is told that the session runs, and wakes the threads.
    look(waits, SIZE_MAX);
    return true;
}

static void close_waits(void *state)
{
    struct waits *waits = state;
    sampler_close(&waits->sampler);
    waiters_free(waits->waiters);
}

static uint64_t next_look_ns(const struct waits *waits)
{
    return waits->looked_ns + (waits->flood.is_on ? FLOOD_LOOK_INTERVAL_NS : LOOK_INTERVAL_NS);
}

static uint64_t prepare_wait(void *state, poll_list *polls)
{
    const struct waits *waits = state;
    uint64_t wake_ns = sampler_prepare_wait(state, polls);
    return waiters_can_look(waits->waiters) ? 0 : MIN(wake_ns, next_look_ns(waits));
}

static bool work(void *state)
{
    struct waits *waits = state;
    uint64_t now = monotonic_ns();
    bool goes_on = sampler_work(state), has_backlog = pipeline_wait_fd(waits->sampler.pipeline) >= 0;
    stream_reach(waits->sampler.recorder->stream, has_backlog ? 0 : now);
    if (monotonic_ns() >= next_look_ns(waits)) {
        flood_end_if_calm(&waits->flood, waits->looked_ns = monotonic_ns());
        waiters_plan_looks(waits->waiters);
    }
    look(waits, LOOKS_AT_A_TIME);
    return goes_on;
}

// Each chunk has the part of each wait that it covers, so a crash loses no more of a wait than of anything
// else.
static void settle(void *state)
{
    uint64_t now = monotonic_ns();
    sampler_settle(state);
    report_ongoing(state, now);
}

static void restate(void *state)
{
    const struct waits *waits = state;
    waiters_restate(waits->waiters, pipeline_tasks(waits->sampler.pipeline));
}

static bool stop(void *state)
{
    struct waits *waits = state;
    // However short the session was, each thread has had its look.
    sampler_drain(&waits->sampler, monotonic_ns());
    pipeline_finish(waits->sampler.pipeline);
    waiters_plan_looks(waits->waiters);
    while (waiters_can_look(waits->waiters)) {
        look(waits, SIZE_MAX);
        pipeline_finish(waits->sampler.pipeline);
    }

    waits->end_ns = monotonic_ns();
    bool target_lives = sampler_stop(state);
    report_ongoing(waits, waits->end_ns);
    pipeline_finish(waits->sampler.pipeline);
    return target_lives;
}

const struct driver waits_driver = {
    .state_size = sizeof(struct waits),
    .start = start,
    .prepare_wait = prepare_wait,
    .work = work,
    .stop = stop,
    .close = close_waits,
    .is_waiting = sampler_is_waiting,
    .settle = settle,
    .restate = restate,
    .real_time = true,
};

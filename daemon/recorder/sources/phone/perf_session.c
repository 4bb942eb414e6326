#include "daemon/recorder/sources/phone/perf_session.h"

#include <string.h>

#include "common/base/message.h"
#include "common/perf_data/event.h"

// init starts traced_perf only when a session asks for it.
#define LONGEST_SILENCE_NS (5 * NS_PER_SECOND)

enum {
    BUFFER_KB = 8 << 10,
    FLUSH_TIMEOUT_MS = 1000,
    // Each sample takes 64 KiB of its CPU's ring. An app can switch 160 times on one CPU in a frame.
    CLOCK_RING_PAGES = 512,
    CLOCK_READ_MS = 50,
    SWITCH_RING_PAGES = 2048,
    SWITCH_READ_MS = 10,
    QUEUE_KB = 64 << 10,
    LOOKUP_TIMEOUT_MS = 500,
    PERF_CLOCK_MONOTONIC = 2,
};

static bool has_waits(const struct perf_session *session)
{
    return session->sources & WAIT_SOURCES;
}

static void ignore_event(void *session, const struct trace_event *event)
{
    (void)session, (void)event;
}

static void hold(void *context, const struct perfetto_sample *sample)
{
    struct perf_session *session = context;
    bool is_wait = strcmp(sample->timebase->name, OFF_CPU_EVENT_NAME) == 0;
    struct held_sample held = {sample->time_ns, sample->pid, sample->tid,
                               sample->cpu,     is_wait,     .lost_until_ns = sample->time_ns};
    uint64_t ring = map_pair(is_wait, sample->cpu);
    if (sample->fate == SAMPLE_RING_FULL) {
        // They came after the last sample that fitted.
        uint64_t before_ms = map_get(&session->latest_on_cpu, ring);
        held.time_ns = session->first_ns[is_wait] + (before_ms ? before_ms - 1 : 0) * NS_PER_MS;
        held.lost = sample->lost;
        held.cause = PERFD__LOSS_CAUSE__LOSS_CAUSE_RING_FULL;
        if (held.lost)
            VEC_PUSH(&session->held, held);
        return;
    }
    if (!session->first_ns[is_wait])
        session->first_ns[is_wait] = sample->time_ns;
    session->latest_ns[is_wait] = MAX(session->latest_ns[is_wait], sample->time_ns);
    uint64_t since_ms = 1 + (sample->time_ns - MIN(sample->time_ns, session->first_ns[is_wait])) / NS_PER_MS;
    map_put(&session->latest_on_cpu, ring, MAX(map_get(&session->latest_on_cpu, ring), since_ms));
    if (!perf_scope_has_process(&session->scope, sample->pid))
        return;
    held.stack = named_stacks_take(&session->stacks, sample);
    session->has_unwound |= held.stack != NULL;
    held.lost = !held.stack && (is_wait || session->sources & SOURCE_BIT(SOURCE_STACKS));
    held.cause = sample->fate == SAMPLE_QUEUE_FULL ? PERFD__LOSS_CAUSE__LOSS_CAUSE_QUEUE_FULL
                                                   : PERFD__LOSS_CAUSE__LOSS_CAUSE_UNREAD_PROCESS;
    VEC_PUSH(&session->held, held);
}

static bool enable(struct perf_session *session, uint32_t frequency, struct error *error)
{
    Traced__Scope scope = TRACED__SCOPE__INIT;
    SET_REPEATED(&scope, pids, &session->scope.pids);
    Traced__Callstacks callstacks = TRACED__CALLSTACKS__INIT;
    callstacks.scope = &scope;
    callstacks.kernel_frames = true;
    Traced__Timebase ticks = TRACED__TIMEBASE__INIT;
    ticks.clock = PERF_CLOCK_MONOTONIC;
    Traced__SamplerConfig clock = TRACED__SAMPLER_CONFIG__INIT;
    clock.lookup_timeout_ms = LOOKUP_TIMEOUT_MS;
    clock.queue_kb = QUEUE_KB;

    Traced__Tracepoint tracepoint = TRACED__TRACEPOINT__INIT;
    tracepoint.name = "sched/sched_switch";
    tracepoint.filter = perf_scope_filter(&session->scope);
    Traced__Timebase switches = ticks;
    switches.name = OFF_CPU_EVENT_NAME;
    switches.period = 1;
    switches.tracepoint = &tracepoint;
    Traced__SamplerConfig waits = clock;
    waits.timebase = &switches;
    waits.callstacks = &callstacks;
    waits.ring_pages = SWITCH_RING_PAGES;
    waits.read_period_ms = SWITCH_READ_MS;

    // Without stacks, the clock still shows that a thread has woken.
    ticks.frequency = frequency;
    clock.timebase = &ticks;
    clock.callstacks = session->sources & SOURCE_BIT(SOURCE_STACKS) ? &callstacks : NULL;
    clock.ring_pages = clock.callstacks ? CLOCK_RING_PAGES : 0;
    clock.read_period_ms = CLOCK_READ_MS;

    Traced__SourceConfig first = TRACED__SOURCE_CONFIG__INIT;
    first.name = PERFETTO_SAMPLER;
    Traced__SourceConfig second = first;
    first.sampler = &clock;
    second.sampler = &waits;
    const struct perfetto_session_plan plan = {
        {&first, has_waits(session) ? &second : NULL}, BUFFER_KB, .on_monotonic_clock = true};
    bool enabled = perfetto_consumer_start(session->consumer, &plan, error);
    free(tracepoint.filter);
    return enabled;
}

struct perf_session *perf_session_start(const struct request *request, struct perf_scope scope,
                                        struct error *error)
{
    struct perf_session *session = NEW_WITH(struct perf_session, scope, .from_ns = UINT64_MAX,
                                            .until_ns = UINT64_MAX, .sources = request->sources);
    session->decoder =
        perfetto_decoder_new((struct perfetto_listener){session, ignore_event, .sample = hold});
    perfetto_consumer_prepare();
    struct perfetto_offer offer;
    if ((session->consumer = perfetto_consumer_take(error)) &&
        perfetto_consumer_ask(session->consumer, PERFETTO_SAMPLER, &offer, error) &&
        (offer.has_source || FAIL(error, ERROR_UNSUPPORTED, "traced_perf is not there")) &&
        enable(session, request->frequency, error))
        return session;
    perf_session_free(session);
    return NULL;
}

static void decode(void *decoder, const uint8_t *packet, size_t size)
{
    perfetto_decoder_feed_packet(decoder, packet, size);
}

static int compare_held(const void *left, const void *right)
{
    return COMPARE(((const struct held_sample *)left)->time_ns, ((const struct held_sample *)right)->time_ns);
}

// After packets were lost, the stacks that they defined stay unknown for the rest of the session.
static bool read_samples(struct perf_session *session, struct error *error)
{
    bool succeeded = perfetto_consumer_read(session->consumer, decode, session->decoder, error);
    VEC_SORT(&session->held, compare_held);
    VEC_EACH (counted, &perfetto_decoder_settle(session->decoder)->problems)
        succeeded = succeeded && (!counted->problem->is_fault ||
                                  FAIL(error, ERROR_IO, "some of what traced_perf wrote was lost"));
    return succeeded;
}

static uint64_t heard_until(const struct perf_session *session)
{
    return MIN(session->latest_ns[0], session->latest_ns[has_waits(session)]);
}

static void end(struct perf_session *session, uint64_t until_ns)
{
    perfetto_consumer_close(session->consumer);
    session->consumer = NULL;
    session->until_ns = until_ns;
}

bool perf_session_collect(struct perf_session *session, struct error *error)
{
    // The flush is what makes the service take the packets that traced_perf has not handed over.
    uint64_t heard_ns = heard_until(session);
    bool is_whole;
    if (!perfetto_consumer_flush(session->consumer, FLUSH_TIMEOUT_MS, &is_whole, error) ||
        !read_samples(session, error) ||
        (monotonic_ns() > MAX(heard_until(session), session->scope.made_ns) + LONGEST_SILENCE_NS &&
         !FAIL(error, ERROR_UNSUPPORTED, "traced_perf gives no samples"))) {
        end(session, heard_ns - MIN(heard_ns, UNWINDING_LAG_NS));
        return false;
    }
    if (heard_until(session))
        session->from_ns = MAX(session->first_ns[0], session->first_ns[1]);
    return true;
}

void perf_session_stop(struct perf_session *session, uint64_t until_ns)
{
    struct error ignored;
    uint64_t heard_ns = heard_until(session);
    if (!session->consumer)
        return;
    bool is_whole = perfetto_consumer_stop(session->consumer, &ignored) && read_samples(session, &ignored) &&
                    heard_until(session) + UNWINDING_LAG_NS >= until_ns;
    end(session, is_whole ? until_ns : MIN(until_ns, heard_ns - MIN(heard_ns, UNWINDING_LAG_NS)));
}

void perf_session_free(struct perf_session *session)
{
    if (!session)
        return;
    perfetto_consumer_close(session->consumer);
    perfetto_decoder_free(session->decoder);
    named_stacks_free(&session->stacks);
    perf_scope_free(&session->scope);
    map_free(&session->latest_on_cpu);
    VEC_FREE(&session->held);
    free(session);
}

// The recorder of all that comes through ftrace. It subscribes to the daemon's tracer, which reads the
// kernel's buffers, and makes this session's rows of the records that it is sent. While a Perfetto session
// has the buffer, it leaves the tracer for Perfetto's service, and stays there.
#include <errno.h>
#include <sys/socket.h>

#include "common/base/clock.h"
#include "common/base/error_message.h"
#include "common/base/message.h"
#include "common/base/session_reasons.h"
#include "daemon/platform/android/android.h"
#include "daemon/platform/ftrace/atrace.h"
#include "daemon/recorder/channel/channel.h"
#include "daemon/recorder/driver/driver.h"
#include "daemon/recorder/sources/perfetto/shared_ftrace.h"
#include "daemon/recorder/sources/tracing/decoder.h"
#include "daemon/spec/ring_spec.h"
#include "daemon/spec/spec_sources.h"
#include "daemon/tracer/tracer.pb-c.h"
#include "daemon/tracer/wire.h"

// How late the tracer's records are taken to be at most, when none come to tell. The scheduler's always come,
// if only for the tracer's own wake-ups.
#define QUIET_LAG_NS (300 * NS_PER_MS)
#define SCHEDULER_LAG_NS (5 * NS_PER_SECOND)
// Between questions to Perfetto's service, while another tracer has the buffer.
#define ASK_INTERVAL_NS NS_PER_SECOND

enum {
    MAX_REPLY_SIZE = 64 << 10,
    INPUT_SIZE = 256 << 10, // more than the largest page of a trace buffer
};

struct tracing {
    struct recorder *recorder;
    struct traced_threads *threads;
    struct decoder *decoder;
    Perfd__TraceRequest request;
    struct perfetto_consumer *consumer; // from when it is first needed, until the feed has it
    struct perfetto_feed *feed;
    // While another tracer has the buffer, each round reports a little more of one gap.
    struct wire_gap takeover;
    uint64_t asked_perfetto_ns;
    bool has_all;
    size_t input_used;
    uint8_t input[INPUT_SIZE];
};

static void close_tracing(void *state)
{
    struct tracing *tracing = state;
    perfetto_feed_free(tracing->feed);
    perfetto_consumer_close(tracing->consumer);
    decoder_free(tracing->decoder);
    traced_threads_free(tracing->threads);
}

// ---- Starting ----

static Perfd__TraceRequest request_of(const struct recorder *recorder)
{
    const Perfd__Spec *spec = recorder->config->spec;
    Perfd__TraceRequest request = PERFD__TRACE_REQUEST__INIT;
    request.sources = recorder->sources;
    if (android_is_present() && (recorder->sources & SOURCE_BIT(SOURCE_MARKERS))) {
        request.app = spec->app;
        request.tags =
            spec->app[0] || ring_spec_has_rule(spec, TRIGGER_KIND(FRAME)) ? atrace_default_tags() : 0;
        struct error ignored; // the Spec has been checked
        for (size_t i = 0; i < spec->n_atrace; i++)
            atrace_add_category(spec->atrace[i], &request.tags, &ignored);
    }
    return request;
}

static Perfd__TraceReply *subscribe(const Perfd__TraceRequest *request, struct error *error)
{
    Perfd__TraceReply *reply =
        message_write(TRACER_SOCKET, &request->base)
            ? message_read(TRACER_SOCKET, &perfd__trace_reply__descriptor, MAX_REPLY_SIZE, error)
            : NULL;
    if (!reply)
        error_set(error, REASON_RECORDER_DIED, "the tracer died as the session was starting");
    return reply;
}

static bool learn_source(struct tracing *tracing, const Perfd__TraceGrant *grant, struct error *error)
{
    if (grant->error)
        return error_from_message(error, grant->error);
    bool previous_is_known = false;
    bool has_resources = spec_sources(tracing->recorder->config->spec).wanted & SOURCE_BIT(SOURCE_RESOURCES);
    for (enum tracepoint tracepoint = 0; tracepoint < TRACEPOINT_COUNT; tracepoint++) {
        const struct tracepoint_facts *facts = &tracepoint_facts[tracepoint];
        if (facts->source != grant->source || (facts->is_fallback && previous_is_known) ||
            (tracepoint == TRACEPOINT_GPU_MEMORY && !has_resources))
            continue;
        previous_is_known = (grant->tracepoints & 1U << tracepoint) &&
                            decoder_learn(tracing->decoder, grant->folder, tracepoint, error);
        if (!previous_is_known && facts->essential)
            return false;
        if (!previous_is_known && facts->or_else)
            NOTE(tracing->recorder->notes, "%s, since perfd cannot use %s/%s", facts->or_else, grant->folder,
                 facts->folder);
    }
    return true;
}

// Polling stands in for the frequency tracepoints.
static bool do_without(struct recorder *recorder, enum source source, const struct error *why)
{
    if (source != SOURCE_CPUFREQ)
        return recorder_leave_out(recorder, SOURCE_BIT(source), why);
    recorder->sources &= ~SOURCE_BIT(source);
    return recorder->sources;
}

static bool accept_reply(struct tracing *tracing, const Perfd__TraceReply *reply, struct error *error)
{
    struct recorder *recorder = tracing->recorder;
    for (size_t i = 0; i < reply->n_grants; i++)
        if (!learn_source(tracing, reply->grants[i], error) &&
            !do_without(recorder, reply->grants[i]->source, error))
            return false;
    if (!reply->atrace_error)
        return true;
    error_set(error, reply->atrace_error->code, "atrace's markers could not be switched on: %s",
              reply->atrace_error->message);
    NOTE(recorder->notes, "%s", error->message);
    return recorder->config->spec->n_atrace == 0;
}

static bool perfetto_has_buffer(struct tracing *tracing)
{
    struct error ignored;
    if (!tracing->consumer)
        tracing->consumer = perfetto_consumer_take(&ignored);
    return shared_ftrace_is_held(tracing->consumer);
}

static bool start_feed(struct tracing *tracing)
{
    struct error ignored; // the tracer's refusal says more
    tracing->feed = shared_ftrace_start(tracing->consumer, tracing->request.tags, tracing->request.app,
                                        tracing->recorder, tracing->threads, &ignored);
    tracing->consumer = NULL;
    return tracing->feed;
}

static bool is_busy(const Perfd__TraceGrant *grant)
{
    return grant->error && strcmp(grant->error->code, ERROR_BUSY) == 0;
}

static void leave_tracer(struct tracing *tracing);

// What the tracer refused for another reason, Perfetto cannot give either.
static bool accept_or_share(struct tracing *tracing, const Perfd__TraceReply *reply, struct error *error)
{
    bool any_is_busy = false;
    for (size_t i = 0; i < reply->n_grants; i++)
        any_is_busy |= is_busy(reply->grants[i]);
    if (!any_is_busy || !perfetto_has_buffer(tracing))
        return accept_reply(tracing, reply, error);
    for (size_t i = 0; i < reply->n_grants; i++) {
        const Perfd__TraceGrant *grant = reply->grants[i];
        if (grant->error && !is_busy(grant) && !learn_source(tracing, grant, error) &&
            !do_without(tracing->recorder, grant->source, error))
            return false;
    }
    if (!start_feed(tracing))
        return accept_reply(tracing, reply, error);
    leave_tracer(tracing);
    return true;
}

static bool start(void *state, struct recorder *recorder, struct error *error)
{
    struct tracing *tracing = state;
    struct row_sink sink = {stream_take_row, recorder->stream};
    tracing->recorder = recorder;
    tracing->request = request_of(recorder);
    Perfd__TraceReply *reply = subscribe(&tracing->request, error);
    stream_begin(recorder->stream);
    tracing->threads = traced_threads_new(sink);
    tracing->decoder = decoder_new(sink, tracing->threads);
    bool started = reply && accept_or_share(tracing, reply, error);
    message_free(reply);
    return started;
}

// ---- Recording ----

static void add_gap(const struct tracing *tracing, struct wire_gap gap)
{
    if (gap.sources)
        stream_add_gap(tracing->recorder->stream, gap.sources, TRACE_NO_CPU, gap.loss.first_ns,
                       gap.loss.last_ns, gap.loss.count, gap.cause);
}

static void end_takeover(struct tracing *tracing)
{
    add_gap(tracing, tracing->takeover);
    tracing->takeover = (struct wire_gap){0};
}

static void take_gap(struct tracing *tracing, const uint8_t *payload)
{
    struct wire_gap gap, *takeover = &tracing->takeover;
    memcpy(&gap, payload, sizeof gap);
    if (gap.cause == GAP_CAUSE(TAKEN_OVER) && gap.sources & SOURCE_BIT(SOURCE_SCHEDULER))
        stream_reach(tracing->recorder->stream, gap.loss.last_ns);
    if (gap.cause != GAP_CAUSE(TAKEN_OVER)) {
        add_gap(tracing, gap);
    } else if (gap.sources == takeover->sources && gap.loss.first_ns == takeover->loss.last_ns) {
        ftrace_loss_add(&takeover->loss, gap.loss);
    } else {
        end_takeover(tracing);
        *takeover = gap;
    }
}

static void take_packet(struct tracing *tracing, struct wire_header header, const uint8_t *payload)
{
    if (header.kind < TRACEPOINT_COUNT)
        decoder_take(tracing->decoder, header.kind,
                     &(struct ftrace_record){header.time_ns, payload, header.size, header.cpu});
    else if (header.kind == PACKET_GAP)
        take_gap(tracing, payload);
    else if (header.kind == PACKET_TAGS_CHANGED)
        NOTE_PROBLEM(
            tracing->recorder->notes,
            "another tracer changed atrace's categories during the session, so markers may be missing");
    else
        tracing->has_all = true;
}

// Nothing more can come, and the session must not look as if it had been told to stop.
static _Noreturn void end_with_tracer(struct tracing *tracing)
{
    end_takeover(tracing);
    stream_finish(tracing->recorder->stream);
    struct error error;
    error_set(&error, REASON_RECORDER_DIED, "the tracer, which reads the kernel's trace buffers, has died");
    channel_report_error(&error);
    _exit(EXIT_FAILURE);
}

static void receive(struct tracing *tracing, int flags)
{
    ssize_t size =
        recv(TRACER_SOCKET, tracing->input + tracing->input_used, INPUT_SIZE - tracing->input_used, flags);
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) {
        bool is_steady = tracing->recorder->sources & SOURCE_BIT(SOURCE_SCHEDULER);
        uint64_t now = monotonic_ns();
        stream_reach(tracing->recorder->stream, now - MIN(now, is_steady ? SCHEDULER_LAG_NS : QUIET_LAG_NS));
        return;
    }
    if (size <= 0)
        end_with_tracer(tracing);
    const uint8_t *next = tracing->input, *end = next + tracing->input_used + size;
    for (struct wire_header header; (size_t)(end - next) >= sizeof header;
         next += sizeof header + header.size) {
        memcpy(&header, next, sizeof header);
        if ((size_t)(end - next) - sizeof header < header.size)
            break;
        if (header.kind < TRACEPOINT_COUNT)
            recorder_reach(tracing->recorder, header.time_ns);
        // A chunk that has ended may have ended the segment, and the very next row needs its thread named.
        if (stream_take_new_segment(tracing->recorder->stream))
            traced_threads_restate(tracing->threads);
        take_packet(tracing, header, next + sizeof header);
    }
    tracing->input_used = end - next;
    memmove(tracing->input, next, tracing->input_used);
}

static void leave_tracer(struct tracing *tracing)
{
    shutdown(TRACER_SOCKET, SHUT_WR);
    while (!tracing->has_all)
        receive(tracing, 0);
    end_takeover(tracing);
}

// Only in a session that has started can the feed not fail, and there is no way back to the tracer. Perfetto
// has tracing off while it sets up, and a tracer that is left then would put its settings back over
// Perfetto's.
static bool is_time_to_follow(const struct tracing *tracing)
{
    if (!tracing->recorder->has_started ||
        tracing->takeover.loss.last_ns <= tracing->asked_perfetto_ns + ASK_INTERVAL_NS)
        return false;
    struct error ignored;
    const char *root = tracefs_root(&ignored);
    return root && !tracefs_differs(root, "tracing_on", "1");
}

// The tracer goes first, since it puts back atrace's categories, which Perfetto is about to set.
static void follow_takeover(struct tracing *tracing)
{
    uint64_t left_ns = monotonic_ns();
    leave_tracer(tracing);
    start_feed(tracing);
    stream_add_gap(tracing->recorder->stream, tracing->recorder->sources, TRACE_NO_CPU, left_ns,
                   monotonic_ns(), 0, GAP_CAUSE(TAKEN_OVER));
}

static uint64_t prepare_wait(void *state, poll_list *waits)
{
    const struct tracing *tracing = state;
    if (tracing->feed)
        return perfetto_feed_due(tracing->feed);
    VEC_PUSH(waits, (struct pollfd){.fd = TRACER_SOCKET, .events = POLLIN});
    return UINT64_MAX;
}

static bool work(void *state)
{
    struct tracing *tracing = state;
    if (tracing->feed) {
        perfetto_feed_work(tracing->feed);
        return true;
    }
    receive(tracing, MSG_DONTWAIT);
    if (is_time_to_follow(tracing)) {
        if (perfetto_has_buffer(tracing))
            follow_takeover(tracing);
        tracing->asked_perfetto_ns = monotonic_ns();
    }
    return true;
}

static void settle(void *state)
{
    struct tracing *tracing = state;
    end_takeover(tracing);
    traced_threads_tidy(tracing->threads);
}

static void restate(void *tracing)
{
    traced_threads_restate(((struct tracing *)tracing)->threads);
}

static bool stop(void *state)
{
    struct tracing *tracing = state;
    if (tracing->feed)
        perfetto_feed_stop(tracing->feed);
    else
        leave_tracer(tracing);
    return true;
}

const struct driver tracing_driver = {
    sizeof(struct tracing), start, prepare_wait, work, stop, close_tracing, .settle = settle,
    .restate = restate};

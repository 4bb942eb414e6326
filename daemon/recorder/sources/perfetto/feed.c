#include "daemon/recorder/sources/perfetto/feed.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/perfetto/decoder.h"
#include "daemon/platform/ftrace/allowance.h"

#define ROUND_NS (200 * NS_PER_MS)
// SurfaceFlinger writes a frame once it has been shown, so a ring's save waits this long for its last ones.
#define FRAME_LAG_NS (200 * NS_PER_MS)
// Events are held no longer for a source that does not answer. Earlier times are a gap.
#define LONGEST_HOLD_NS (3 * NS_PER_SECOND)
// Less is only the time between reading two clocks.
#define SHORTEST_SUSPEND_NS (5 * NS_PER_MS)

enum {
    // Each holds many rounds.
    FTRACE_BUFFER_KB = 16 << 10,
    FRAMES_BUFFER_KB = 2 << 10,
    FLUSH_TIMEOUT_MS = 1000,
    FIRST_FLUSH_TIMEOUT_MS = 8000, // the source runs atrace as it starts
};

struct held_event {
    struct trace_event event; // which owns its texts
    size_t arrival;
};

// From this time on the boot clock, that is so far ahead of the monotonic one.
struct clock_offset {
    uint64_t from_boot_ns, offset_ns;
};

struct perfetto_feed {
    struct recorder *recorder;
    struct traced_threads *threads;
    struct perfetto_consumer *consumer; // NULL once the service is lost
    struct perfetto_decoder *decoder;
    VEC(struct held_event) held; // until every CPU's events have come up to their time
    size_t arrivals, problems_noted;
    uint64_t faults;                // that the decoder had counted by the last round
    struct clock_offset offsets[4]; // the latest first
    uint64_t clocks_read_ns, complete_ns, next_round_ns;
    struct allowance allowance;
    size_t cpus;
    uint64_t answers;  // of ftrace's source, by the last round
    uint32_t sequence; // that its last answer in time came on
    bool has_answered; // in the last round
    bool has_switches;
};

// ---- Time ----

static void read_clocks(struct perfetto_feed *feed)
{
    uint64_t before_ns, boot_ns, after_ns;
    do {
        before_ns = monotonic_ns();
        boot_ns = clock_ns(CLOCK_BOOTTIME);
        after_ns = monotonic_ns();
    } while (after_ns - before_ns > NS_PER_MS / 50);
    uint64_t offset_ns = boot_ns - MIN(boot_ns, before_ns + (after_ns - before_ns) / 2);
    if (!feed->clocks_read_ns) {
        feed->offsets[0].offset_ns = offset_ns;
    } else if (offset_ns > feed->offsets[0].offset_ns + SHORTEST_SUSPEND_NS) {
        memmove(feed->offsets + 1, feed->offsets, sizeof feed->offsets - sizeof *feed->offsets);
        feed->offsets[0] = (struct clock_offset){feed->clocks_read_ns + offset_ns, offset_ns};
    }
    feed->clocks_read_ns = before_ns;
}

static uint64_t to_monotonic(const struct perfetto_feed *feed, uint64_t boot_ns)
{
    size_t i = 0;
    while (i + 1 < COUNT_OF(feed->offsets) && boot_ns < feed->offsets[i].from_boot_ns)
        i++;
    return boot_ns - MIN(boot_ns, feed->offsets[i].offset_ns);
}

// ---- From the decoder ----

static bool admit(struct perfetto_feed *feed, const struct trace_event *event, uint64_t time_ns)
{
    if (event->kind == TRACE_KIND(THREAD) || event->kind == TRACE_KIND(GAP))
        return true;
    source_set source = event->kind == TRACE_KIND(WAKE) || event->kind == TRACE_KIND(BLOCKED_REASON) ||
                                event->kind == TRACE_KIND(KILLED_FOR_MEMORY)
                            ? SOURCE_BIT(SOURCE_SCHEDULER)
                            : trace_kind_facts(event->kind)->source;
    return source & feed->recorder->sources &&
           allowance_spend(&feed->allowance, __builtin_ctz(source), time_ns,
                           event->name ? strlen(event->name) : 0);
}

static void hold(void *context, const struct trace_event *event)
{
    struct perfetto_feed *feed = context;
    struct trace_event copy = *event;
    copy.time_ns = to_monotonic(feed, event->time_ns);
    if (!admit(feed, event, copy.time_ns))
        return;
    feed->has_switches |= event->kind == TRACE_KIND(SWITCH);
    if (event->kind == TRACE_KIND(GAP)) {
        uint64_t end_ns = to_monotonic(feed, event->time_ns + event->gap.length_ns);
        copy.gap.length_ns = end_ns - MIN(end_ns, copy.time_ns);
        copy.gap.sources = feed->recorder->sources;
    }
    for (size_t i = 0; i < TRACE_MAX_TEXTS; i++)
        copy.texts[i] = event->texts[i] ? xstrdup(event->texts[i]) : NULL;
    VEC_PUSH(&feed->held, (struct held_event){copy, feed->arrivals++});
}

static void hold_gap(struct perfetto_feed *feed, source_set sources, struct ftrace_loss loss,
                     Perfd__GapCause cause)
{
    struct trace_event gap = {loss.first_ns, TRACE_KIND(GAP), TRACE_NO_CPU,
                              .gap = {.sources = sources,
                                      .length_ns = loss.last_ns - loss.first_ns,
                                      .events = loss.count,
                                      .cause = cause}};
    VEC_PUSH(&feed->held, (struct held_event){gap, feed->arrivals++});
}

static void decode(void *feed, const uint8_t *packet, size_t size)
{
    perfetto_decoder_feed_packet(((struct perfetto_feed *)feed)->decoder, packet, size);
}

// Their remedies are for whoever wrote a config, and what ftrace lost is a gap as well. A problem would stay
// in every later save of a ring, so there the round is a gap instead.
static void note_problems(struct perfetto_feed *feed, const struct perfetto_summary *summary)
{
    bool is_ring = feed->recorder->config->spec->ring_ns;
    uint64_t faults = 0;
    VEC_EACH (counted, &summary->problems)
        faults += counted->problem->is_fault ? counted->count : 0;
    if (is_ring && faults > feed->faults)
        hold_gap(feed, feed->recorder->sources,
                 (struct ftrace_loss){0, feed->complete_ns, feed->clocks_read_ns}, GAP_CAUSE(BUFFER_FULL));
    feed->faults = faults;
    for (; feed->problems_noted < summary->problems.count; feed->problems_noted++) {
        const struct perfetto_count *counted = &summary->problems.items[feed->problems_noted];
        const char *rest = counted->problem->rest;
        if (counted->problem->is_fault)
            notes_add(feed->recorder->notes, !is_ring,
                      "in what came through Perfetto, at least %" PRIu64 " %s%s %.*s", counted->count,
                      counted->problem->noun, counted->count == 1 ? "" : "s", (int)strcspn(rest, ";"), rest);
    }
    if (*summary->atrace_errors)
        NOTE(feed->recorder->notes, "atrace said: %.*s", (int)strcspn(summary->atrace_errors, "\n"),
             summary->atrace_errors);
}

// ---- To the stream ----

static void free_texts(const struct trace_event *event)
{
    for (size_t i = 0; i < TRACE_MAX_TEXTS; i++)
        free((char *)event->texts[i]);
}

static void pass_on(const struct perfetto_feed *feed, const struct trace_event *event)
{
    struct stream *stream = feed->recorder->stream;
    stream_catch_up(stream);
    if (event->time_ns <= feed->complete_ns)
        recorder_reach(feed->recorder, event->time_ns);
    if (stream_take_new_segment(stream))
        traced_threads_restate(feed->threads);
    if (event->kind != TRACE_KIND(THREAD))
        traced_threads_add_row(feed->threads, event);
    else if (event->thread.born_ns)
        traced_threads_birth(feed->threads, event->time_ns, event->thread.creator_tid, event->tid,
                             !event->thread.pid, event->name ? event->name : "");
    else
        traced_threads_mention(feed->threads, event->time_ns, event->tid, event->name);
}

static int compare_held(const void *left, const void *right)
{
    const struct held_event *a = left, *b = right;
    return a->event.time_ns != b->event.time_ns ? COMPARE(a->event.time_ns, b->event.time_ns)
                                                : COMPARE(a->arrival, b->arrival);
}

static void release_until(struct perfetto_feed *feed, uint64_t until_ns)
{
    VEC_SORT(&feed->held, compare_held);
    size_t kept = 0;
    VEC_EACH (held, &feed->held) {
        if (held->event.time_ns > until_ns) {
            feed->held.items[kept++] = *held;
            continue;
        }
        pass_on(feed, &held->event);
        free_texts(&held->event);
    }
    feed->held.count = kept;
}

// ---- Rounds ----

static bool gives_frames(const struct perfetto_feed *feed)
{
    return feed->recorder->sources & SOURCE_BIT(SOURCE_FRAMES);
}

static bool read_buffer(struct perfetto_feed *feed, struct error *error)
{
    read_clocks(feed);
    allowance_begin_round(&feed->allowance, feed->clocks_read_ns, feed->cpus);
    bool succeeded = perfetto_consumer_read(feed->consumer, decode, feed, error);
    for (enum source source = 0; source < SOURCE_COUNT; source++)
        if (feed->allowance.excess[source].count)
            hold_gap(feed, SOURCE_BIT(source), feed->allowance.excess[source], GAP_CAUSE(FLOOD));
    return succeeded;
}

// A SurfaceFlinger that is away shows no frames, so none are missing.
static void give_up_until(struct perfetto_feed *feed, uint64_t until_ns)
{
    if (until_ns > feed->complete_ns && !gives_frames(feed))
        hold_gap(feed, feed->recorder->sources, (struct ftrace_loss){0, feed->complete_ns, until_ns},
                 GAP_CAUSE(SOURCE_LOST));
    feed->complete_ns = MAX(feed->complete_ns, until_ns);
}

// The service calls a flush whole when the source has died, so only the source's own answer counts.
static void advance(struct perfetto_feed *feed, uint64_t asked_ns, bool is_whole)
{
    const struct perfetto_summary *summary = perfetto_decoder_settle(feed->decoder);
    note_problems(feed, summary);
    feed->has_answered = is_whole && (gives_frames(feed) || summary->ftrace_answers > feed->answers);
    feed->answers = summary->ftrace_answers;
    if (!feed->has_answered) {
        give_up_until(feed, asked_ns - MIN(asked_ns, LONGEST_HOLD_NS));
        return;
    }
    // A source that has restarted may have begun after it was asked.
    if (feed->sequence && feed->sequence != summary->ftrace_sequence)
        give_up_until(feed, feed->clocks_read_ns);
    feed->sequence = summary->ftrace_sequence;
    feed->complete_ns = MAX(feed->complete_ns, asked_ns - (gives_frames(feed) ? FRAME_LAG_NS : 0));
}

static bool collect(struct perfetto_feed *feed, uint32_t timeout_ms, struct error *error)
{
    uint64_t asked_ns = monotonic_ns();
    bool is_whole;
    if (!perfetto_consumer_flush(feed->consumer, timeout_ms, &is_whole, error) || !read_buffer(feed, error))
        return false;
    advance(feed, asked_ns, is_whole);
    feed->next_round_ns = asked_ns + ROUND_NS;
    return true;
}

// Asking the service is enough to make a switch, which the next round has at the latest.
static bool await_events(struct perfetto_feed *feed, struct error *error)
{
    bool needs_switches = feed->recorder->sources & SOURCE_BIT(SOURCE_SCHEDULER);
    return collect(feed, gives_frames(feed) ? FLUSH_TIMEOUT_MS : FIRST_FLUSH_TIMEOUT_MS, error) &&
           (!needs_switches || feed->has_switches ||
            (collect(feed, FLUSH_TIMEOUT_MS, error) &&
             (feed->has_switches || FAIL(error, ERROR_BUSY, "Perfetto's service gave no trace events"))));
}

static void lose_service(struct perfetto_feed *feed, const struct error *why)
{
    NOTE_PROBLEM(feed->recorder->notes, "%s, so what came through it is missing from then on", why->message);
    perfetto_consumer_close(feed->consumer);
    feed->consumer = NULL;
    release_until(feed, UINT64_MAX);
}

struct perfetto_feed *perfetto_feed_start(struct perfetto_consumer *consumer, Traced__SourceConfig *source,
                                          struct recorder *recorder, struct traced_threads *threads,
                                          struct error *error)
{
    struct perfetto_feed *feed = NEW_WITH(struct perfetto_feed, recorder, threads, .consumer = consumer);
    feed->decoder = perfetto_decoder_new((struct perfetto_listener){feed, .event = hold});
    read_clocks(feed);
    feed->cpus = sysconf(_SC_NPROCESSORS_CONF);
    feed->complete_ns = feed->clocks_read_ns;
    // Or else triggers would go by the clock, and pass over what the first round brings.
    stream_reach(recorder->stream, feed->complete_ns);
    const struct perfetto_session_plan plan = {
        {source}, .buffer_kb = gives_frames(feed) ? FRAMES_BUFFER_KB : FTRACE_BUFFER_KB};
    if (perfetto_consumer_start(consumer, &plan, error) && await_events(feed, error))
        return feed;
    if (recorder->has_started) {
        lose_service(feed, error);
        return feed;
    }
    perfetto_feed_free(feed);
    return NULL;
}

uint64_t perfetto_feed_due(const struct perfetto_feed *feed)
{
    return feed->next_round_ns;
}

static void extend_gap(struct perfetto_feed *feed)
{
    uint64_t now = monotonic_ns();
    stream_add_gap(feed->recorder->stream, feed->recorder->sources, TRACE_NO_CPU, feed->complete_ns, now, 0,
                   GAP_CAUSE(SOURCE_LOST));
    feed->complete_ns = now;
    feed->next_round_ns = now + NS_PER_SECOND;
}

void perfetto_feed_work(struct perfetto_feed *feed)
{
    if (monotonic_ns() < feed->next_round_ns)
        return;
    struct error error;
    if (feed->consumer && !collect(feed, FLUSH_TIMEOUT_MS, &error))
        lose_service(feed, &error);
    if (feed->consumer) {
        // Frames need no order, and a trigger should not wait for them.
        release_until(feed, gives_frames(feed) ? UINT64_MAX : feed->complete_ns);
    } else {
        extend_gap(feed);
    }
    recorder_reach(feed->recorder, feed->complete_ns);
}

void perfetto_feed_stop(struct perfetto_feed *feed)
{
    struct error error;
    if (feed->consumer && !(collect(feed, FLUSH_TIMEOUT_MS, &error) &&
                            perfetto_consumer_stop(feed->consumer, &error) && read_buffer(feed, &error)))
        lose_service(feed, &error);
    if (!feed->consumer) {
        extend_gap(feed);
        return;
    }
    if (!feed->has_answered)
        give_up_until(feed, monotonic_ns());
    note_problems(feed, perfetto_decoder_finish(feed->decoder));
    release_until(feed, UINT64_MAX);
}

void perfetto_feed_free(struct perfetto_feed *feed)
{
    if (!feed)
        return;
    perfetto_consumer_close(feed->consumer);
    perfetto_decoder_free(feed->decoder);
    VEC_EACH (held, &feed->held)
        free_texts(&held->event);
    VEC_FREE(&feed->held);
    free(feed);
}

#include "client/model/trace_log.h"

#include <string.h>

#include "client/model/varint.h"

enum {
    MAX_EVENT_BYTES = 2 + (1 + TRACE_MAX_VALUES + TRACE_MAX_TEXTS) * 10,
    TEXTS_PER_SHAPE = 4,
    EVENTS_FREED_AT_ONCE = 1 << 18,
};

// A span that began in the set-up is as one that began before the recording, and would otherwise be too
// short.
static bool is_kept(const struct trace_log *log, const struct trace_event *event,
                    const struct trace_kind_facts *facts)
{
    if (event->time_ns >= log->start_ns)
        return !log->end_ns || event->time_ns <= log->end_ns || facts->tells_of_session;
    return event->kind == TRACE_KIND(GAP) ? (uint64_t)event->gap.length_ns > log->start_ns - event->time_ns
                                          : !facts->begins_span;
}

uint64_t trace_log_clamp_time(const struct trace_log *log, uint64_t time_ns)
{
    return MIN(MAX(time_ns, log->start_ns), log->end_ns ? log->end_ns : UINT64_MAX);
}

void trace_log_add(struct trace_log *log, struct key_table *strings, const struct trace_event *event)
{
    log->overflowed |=
        log->events.count == TRACE_LOG_MAX_EVENTS || log->bytes.count > UINT32_MAX - MAX_EVENT_BYTES;
    const struct trace_kind_facts *facts = trace_kind_facts(event->kind);
    if (!facts || log->overflowed || !is_kept(log, event, facts))
        return;
    log->sources |= facts->source; // other tools' traces do not list theirs
    log->kinds |= UINT64_C(1) << event->kind;
    log->has_crash_copies |= event->kind == TRACE_KIND(GAP) && event->gap.cause == GAP_CAUSE(IN_MEMORY);

    size_t values = TRACE_MAX_VALUES, texts = TRACE_MAX_TEXTS;
    while (values && !event->values[values - 1])
        values--;
    while (texts && !event->texts[texts - 1])
        texts--;
    struct logged_event logged = {MIN(event->time_ns, TRACE_MAX_NS), event->tid, log->bytes.count};
    log->unordered |= logged.time_ns < log->latest_ns;
    log->latest_ns = MAX(log->latest_ns, logged.time_ns);
    VEC_PUSH(&log->events, logged);

    VEC_RESERVE(&log->bytes, MAX_EVENT_BYTES);
    uint8_t *at = log->bytes.items + log->bytes.count;
    *at++ = event->kind;
    *at++ = values * TEXTS_PER_SHAPE + texts;
    at = put_varint(at, (uint32_t)event->cpu < TIMELINE_MAX_CPUS ? event->cpu + 1 : 0);
    // With 1 added, since -1 is common.
    for (size_t i = 0; i < values; i++)
        at = put_varint(at, (uint64_t)event->values[i] + 1);
    for (size_t i = 0; i < texts; i++)
        at = put_varint(at, key_table_intern_text(strings, event->texts[i] ? event->texts[i] : ""));
    log->bytes.count = at - log->bytes.items;
}

// How many of the ordered events are at `time_ns` or before.
static size_t count_until(const struct logged_event *events, size_t count, uint64_t time_ns)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (events[middle].time_ns <= time_ns)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

// A merge sort that moves only what is out of place. Events come in long ordered runs that overlap only with
// their neighbours, so this takes a fraction of qsort's time, and touches little of `spare`.
static void sort_events(struct logged_event *events, size_t count, struct logged_event *spare)
{
    size_t half = count / 2;
    if (half > 1)
        sort_events(events, half, spare);
    if (count - half > 1)
        sort_events(events + half, count - half, spare);
    const struct logged_event *right = events + half, *end = events + count;
    if (right[-1].time_ns <= right->time_ns)
        return;
    size_t in_place = count_until(events, half, right->time_ns);
    struct logged_event *next = events + in_place;
    const struct logged_event *left = memcpy(spare, next, (half - in_place) * sizeof *spare);
    while (next < right)
        *next++ = right < end && right->time_ns < left->time_ns ? *right++ : *left++;
}

void trace_log_sort(struct trace_log *log)
{
    if (!log->unordered)
        return;
    struct logged_event *spare = xreallocarray(NULL, log->events.count / 2, sizeof *spare);
    sort_events(log->events.items, log->events.count, spare);
    free(spare);
}

struct trace_event trace_log_get(const struct trace_log *log, const struct key_table *strings, size_t place)
{
    const struct logged_event *logged = &log->events.items[place];
    const uint8_t *at = log->bytes.items + logged->first_byte;
    uint8_t kind = *at++, shape = *at++;
    struct trace_event event = {trace_log_clamp_time(log, logged->time_ns), kind,
                                (int32_t)take_varint(&at) - 1, logged->tid, .texts = {"", ""}};
    for (size_t i = 0; i < shape / TEXTS_PER_SHAPE; i++)
        event.values[i] = (int64_t)(take_varint(&at) - 1);
    for (size_t i = 0; i < shape % TEXTS_PER_SHAPE; i++)
        event.texts[i] = key_table_text(strings, take_varint(&at));
    if (event.kind == TRACE_KIND(GAP))
        event.gap.length_ns =
            trace_log_clamp_time(log, logged->time_ns + MIN((uint64_t)event.gap.length_ns, TRACE_MAX_NS)) -
            event.time_ns;
    return event;
}

void trace_log_turn_round(struct trace_log *log)
{
    struct logged_event *events = log->events.items;
    for (size_t first = 0, last = log->events.count; first + 1 < last; first++, last--) {
        struct logged_event early = events[first];
        events[first] = events[last - 1];
        events[last - 1] = early;
    }
}

struct trace_event trace_log_pop(struct trace_log *log, const struct key_table *strings)
{
    struct trace_event event = trace_log_get(log, strings, --log->events.count);
    if (log->events.count && log->events.count % EVENTS_FREED_AT_ONCE == 0)
        log->events.items = xreallocarray(log->events.items, log->events.capacity = log->events.count,
                                          sizeof *log->events.items);
    return event;
}

void trace_log_free(struct trace_log *log)
{
    VEC_FREE(&log->events);
    VEC_FREE(&log->bytes);
    VEC_FREE(&log->sampled_threads);
}

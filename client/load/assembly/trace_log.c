#include "client/load/assembly/trace_log.h"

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
    log->overflowed |= log->events.count == TRACE_LOG_MAX_EVENTS;
    const struct trace_kind_facts *facts = trace_kind_facts(event->kind);
    if (!facts || log->overflowed || !is_kept(log, event, facts))
        return;
    log->sources |= facts->source; // other tools' traces do not list theirs
    log->kinds |= UINT64_C(1) << event->kind;

    size_t values = TRACE_MAX_VALUES, texts = TRACE_MAX_TEXTS;
    while (values && !event->values[values - 1])
        values--;
    while (texts && !event->texts[texts - 1])
        texts--;
    struct logged_event logged = {
        .time_ns = MIN(event->time_ns, TRACE_MAX_NS),
        .tid = event->tid,
        .sequence = log->events.count,
        .first_word = log->words.count,
        .cpu = (uint32_t)event->cpu < TIMELINE_MAX_CPUS ? event->cpu : TRACE_NO_CPU,
        .kind = event->kind,
        .values = values,
        .texts = texts,
    };
    log->unordered |= logged.time_ns < log->latest_ns;
    log->latest_ns = MAX(log->latest_ns, logged.time_ns);
    VEC_PUSH(&log->events, logged);
    for (size_t i = 0; i < values; i++)
        VEC_PUSH(&log->words, event->values[i]);
    for (size_t i = 0; i < texts; i++)
        VEC_PUSH(&log->words, key_table_intern_text(strings, event->texts[i] ? event->texts[i] : ""));
}

static int compare_events(const void *left, const void *right)
{
    const struct logged_event *a = left, *b = right;
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(a->sequence, b->sequence);
}

void trace_log_sort(struct trace_log *log)
{
    if (log->unordered)
        VEC_SORT(&log->events, compare_events);
}

struct trace_event trace_log_get(const struct trace_log *log, const struct key_table *strings, size_t place)
{
    const struct logged_event *logged = &log->events.items[place];
    struct trace_event event = {trace_log_clamp_time(log, logged->time_ns), logged->kind, logged->cpu,
                                logged->tid, .texts = {"", ""}};
    size_t word = logged->first_word;
    for (size_t i = 0; i < logged->values; i++)
        event.values[i] = log->words.items[word++];
    for (size_t i = 0; i < logged->texts; i++)
        event.texts[i] = key_table_text(strings, log->words.items[word++]);
    if (event.kind == TRACE_KIND(GAP))
        event.gap.length_ns =
            trace_log_clamp_time(log, logged->time_ns + MIN((uint64_t)event.gap.length_ns, TRACE_MAX_NS)) -
            event.time_ns;
    return event;
}

void trace_log_free(struct trace_log *log)
{
    VEC_FREE(&log->events);
    VEC_FREE(&log->words);
}

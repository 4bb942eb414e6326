#include "daemon/tracer/tracer_parts.h"

#include "common/base/clock.h"
#include "common/recording/trace_event.h"

struct cursor {
    const struct ftrace_record *record; // the reader's oldest
    struct ftrace_reader *reader;
    const struct buffer *buffer;
    size_t bytes;
    struct ftrace_loss *overwritten; // the buffer's
};

struct round {
    struct allowance *allowance;
    const subscriber_list *subscribers;
    uint64_t until_ns;
    VEC(struct cursor) cursors;
    bool hurry;
};

// TRACEPOINT_COUNT for what somebody else left switched on.
static enum tracepoint identify(const struct buffer *buffer, const struct ftrace_record *record)
{
    uint16_t id = ftrace_number(record, (struct ftrace_field){.size = sizeof id});
    for (uint32_t left = buffer->tracepoints; left; left &= left - 1)
        if (buffer->ids[__builtin_ctz(left)] == id)
            return __builtin_ctz(left);
    return TRACEPOINT_COUNT;
}

static void pass_on(struct round *round, const struct buffer *buffer, const struct ftrace_record *record)
{
    enum tracepoint tracepoint = identify(buffer, record);
    if (tracepoint == TRACEPOINT_COUNT ||
        !allowance_spend(round->allowance, tracepoint_facts[tracepoint].source, record->time_ns,
                         record->size))
        return;
    VEC_EACH (subscriber, round->subscribers)
        subscriber_send_record(*subscriber, tracepoint, record);
}

static bool is_due(const struct round *round, const struct ftrace_record *record)
{
    return record && record->time_ns <= round->until_ns;
}

// Takes from the reader with the oldest record, for as long as no other has an older one.
static void merge_step(struct round *round)
{
    struct cursor *oldest = round->cursors.items;
    uint64_t next_oldest_ns = round->until_ns;
    for (size_t i = 1; i < round->cursors.count; i++) {
        struct cursor *cursor = &round->cursors.items[i];
        next_oldest_ns = MIN(next_oldest_ns, MAX(cursor->record->time_ns, oldest->record->time_ns));
        if (cursor->record->time_ns < oldest->record->time_ns)
            oldest = cursor;
    }
    do {
        oldest->bytes += oldest->record->size;
        pass_on(round, oldest->buffer, oldest->record);
        oldest->record = ftrace_reader_next(oldest->reader, oldest->overwritten);
    } while (oldest->record && oldest->record->time_ns <= next_oldest_ns);

    if (!is_due(round, oldest->record)) {
        round->hurry |= oldest->bytes > oldest->buffer->bytes_per_cpu / 8;
        *oldest = round->cursors.items[--round->cursors.count];
    }
}

static void open_cursors(struct round *round, const struct buffer *buffer, struct ftrace_loss *overwritten)
{
    VEC_EACH (reader, &buffer->readers) {
        const struct ftrace_record *record = ftrace_reader_peek(*reader, overwritten);
        if (is_due(round, record))
            VEC_PUSH(&round->cursors, (struct cursor){record, *reader, buffer, 0, overwritten});
    }
}

bool drain_run(struct allowance *allowance, const struct buffers *buffers, const subscriber_list *subscribers)
{
    struct round round = {allowance, subscribers, .until_ns = monotonic_ns()};
    struct ftrace_loss *overwritten = xcalloc(buffers->open.count + 1, sizeof *overwritten);
    size_t cpus = 0;
    for (size_t i = 0; i < buffers->open.count; i++) {
        struct buffer *buffer = buffers->open.items[i];
        struct ftrace_loss stolen;
        if (buffer_find_interference(buffer, round.until_ns, &stolen))
            subscribers_send_gap(subscribers, buffer->sources, stolen, GAP_CAUSE(TAKEN_OVER));
        open_cursors(&round, buffer, &overwritten[i]);
        cpus = MAX(cpus, buffer->readers.count);
    }
    allowance_begin_round(allowance, round.until_ns, cpus);
    VEC_EACH (subscriber, subscribers)
        subscriber_note_progress(*subscriber);

    while (round.cursors.count)
        merge_step(&round);

    for (size_t i = 0; i < buffers->open.count; i++) {
        subscribers_send_gap(subscribers, buffers->open.items[i]->sources, overwritten[i],
                             GAP_CAUSE(BUFFER_FULL));
        round.hurry |= overwritten[i].last_ns != 0;
    }
    for (enum source source = 0; source < SOURCE_COUNT; source++)
        subscribers_send_gap(subscribers, SOURCE_BIT(source), allowance->excess[source], GAP_CAUSE(FLOOD));
    VEC_EACH (subscriber, subscribers)
        subscriber_settle(*subscriber);
    VEC_FREE(&round.cursors);
    free(overwritten);
    return round.hurry;
}

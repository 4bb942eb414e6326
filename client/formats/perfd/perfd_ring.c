#include "client/formats/perfd/perfd_ring.h"

#include <inttypes.h>

#include "client/formats/perfd/perfd_trace.h"
#include "client/text/units.h"
#include "common/base/clock.h"

// A younger span would be in nearly every recording, at the end that is farthest from its trigger.
#define NOTED_AGE_NS (100 * NS_PER_MS)

enum {
    MAX_NOTED_SPANS = 8
};

struct ring_reader {
    struct builder *builder;
    uint64_t start_ns;
    bool begins_stream;
    size_t noted;
};

void perfd_ring_forget_births(Perfd__Chunk *payload, uint64_t start_ns)
{
    for (size_t i = 0; i < payload->n_threads; i++)
        if (payload->threads[i]->born_ns < start_ns)
            payload->threads[i]->born_ns = 0;
}

static void note_age(struct ring_reader *reader, const struct trace_event *row, const char *what)
{
    uint64_t age_ns = reader->start_ns - MIN(reader->start_ns, (uint64_t)row->still_open.began_ns);
    if (age_ns < NOTED_AGE_NS || reader->noted++ >= MAX_NOTED_SPANS)
        return;
    builder_take_note(reader->builder,
                      xasprintf("a %s of thread %" PRIu32
                                " began %s before the recording, and counts only from its start",
                                what, row->tid, format_duration(age_ns).text),
                      false);
}

static void reopen(struct ring_reader *reader, const struct trace_event *row)
{
    struct trace_event begun;
    if (!trace_reopen(row, &begun))
        return;
    if (begun.kind == TRACE_KIND(BINDER_SEND))
        note_age(reader, row, "binder call");
    else if (begun.kind == TRACE_KIND(POLL_EXIT))
        note_age(reader, row, "looper message");
    else if (begun.kind == TRACE_KIND(SLICE_BEGIN))
        note_age(reader, row, "slice");
    builder_trace_event(reader->builder, &begun);
}

static void add_row(void *context, const struct trace_event *row)
{
    struct ring_reader *reader = context;
    if (row->kind == TRACE_KIND(STILL_OPEN)) {
        if (reader->begins_stream)
            reopen(reader, row);
        return;
    }
    struct trace_event event = *row;
    // A mark is kept by its own time, which can be a moment before the recorders' segments begin.
    event.time_ns = MAX(event.time_ns, reader->start_ns);
    if (event.kind == TRACE_KIND(THREAD) && (uint64_t)event.thread.born_ns < reader->start_ns)
        event.thread.born_ns = 0;
    builder_trace_event(reader->builder, &event);
}

size_t perfd_ring_add_trace(struct builder *builder, const Perfd__Trace *trace, uint64_t first_ns,
                            uint64_t start_ns, bool begins_stream)
{
    return perfd_trace_visit(trace, first_ns, add_row,
                             &(struct ring_reader){builder, start_ns, begins_stream, 0});
}

#include "client/formats/perfd/perfd_rows.h"

#include <inttypes.h>

#include "client/formats/perfd/perfd_trace.h"
#include "client/text/units.h"
#include "common/base/clock.h"

// A younger span would be in nearly every recording, at the end that is farthest from its trigger.
#define NOTED_AGE_NS (100 * NS_PER_MS)

enum {
    MAX_NOTED_SPANS = 8
};

static void note_age(struct row_reader *reader, const struct trace_event *row, const char *what)
{
    uint64_t age_ns = reader->start_ns - MIN(reader->start_ns, (uint64_t)row->still_open.began_ns);
    if (age_ns < NOTED_AGE_NS || reader->noted++ >= MAX_NOTED_SPANS)
        return;
    builder_note(reader->builder, NOTE_PLAIN,
                 "a %s of thread %" PRIu32 " began %s before the recording, and counts only from its start",
                 what, row->tid, format_duration(age_ns).text);
}

static void reopen(struct row_reader *reader, const struct trace_event *row)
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
    struct row_reader *reader = context;
    if (!reader->is_of_ring) {
        builder_trace_event(reader->builder, row);
    } else if (row->kind != TRACE_KIND(STILL_OPEN)) {
        struct trace_event event = *row;
        // A mark is kept by its own time, which can be a moment before the recorders' segments begin.
        event.time_ns = MAX(event.time_ns, reader->start_ns);
        if (event.kind == TRACE_KIND(THREAD) && (uint64_t)event.thread.born_ns < reader->start_ns)
            event.thread.born_ns = 0;
        builder_trace_event(reader->builder, &event);
    } else if (reader->begins_stream) {
        reopen(reader, row);
    }
}

void row_reader_add(struct row_reader *reader, const Perfd__Trace *trace, uint64_t first_ns,
                    bool begins_stream)
{
    reader->begins_stream = begins_stream;
    reader->noted = 0;
    reader->count += perfd_trace_visit(trace, first_ns, add_row, reader);
}

static void keep_counter(void *context, const struct trace_event *row)
{
    struct row_reader *reader = context;
    if (row->kind != TRACE_KIND(COUNTER))
        return;
    uint32_t name = key_table_intern_text(&reader->names, row->name ? row->name : "");
    const uint64_t key[] = {row->marker.pid, name};
    uint32_t id = key_table_intern(&reader->keys, key, sizeof key);
    VEC_EXTEND_TO(&reader->counters, id);
    // Rows of different CPUs are not in order.
    if (row->time_ns < reader->counters.items[id].time_ns)
        return;
    reader->counters.items[id] = *row;
    reader->counters.items[id].name = key_table_text(&reader->names, name);
    reader->counters.items[id].track = NULL;
}

void row_reader_skip(struct row_reader *reader, const Perfd__Trace *trace, uint64_t first_ns)
{
    perfd_trace_visit(trace, first_ns, keep_counter, reader);
}

void row_reader_finish(struct row_reader *reader)
{
    VEC_EACH (row, &reader->counters)
        builder_trace_event(reader->builder, row);
    VEC_FREE(&reader->counters);
    key_table_free(&reader->keys);
    key_table_free(&reader->names);
}

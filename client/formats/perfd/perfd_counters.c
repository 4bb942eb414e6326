#include "client/formats/perfd/perfd_counters.h"

static void take_row(void *context, const struct trace_event *row)
{
    struct last_counters *counters = context;
    if (row->kind != TRACE_KIND(COUNTER))
        return;
    uint32_t name = key_table_intern_text(&counters->names, row->name ? row->name : "");
    const uint64_t key[] = {row->marker.pid, name};
    uint32_t id = key_table_intern(&counters->keys, key, sizeof key);
    VEC_EXTEND_TO(&counters->rows, id);
    // Rows of different CPUs are not in order.
    if (row->time_ns < counters->rows.items[id].time_ns)
        return;
    counters->rows.items[id] = *row;
    counters->rows.items[id].name = key_table_text(&counters->names, name);
    counters->rows.items[id].track = NULL;
}

void last_counters_take(struct last_counters *counters, const Perfd__Trace *trace, uint64_t first_ns)
{
    perfd_trace_visit(trace, first_ns, take_row, counters);
}

void last_counters_finish(struct last_counters *counters, struct builder *builder)
{
    VEC_EACH (row, &counters->rows)
        builder_trace_event(builder, row);
    VEC_FREE(&counters->rows);
    key_table_free(&counters->keys);
    key_table_free(&counters->names);
}

#include "client/formats/perfd/perfd_trace.h"

enum {
    TEXTS_PER_SHAPE = 4,
    // Reports repeat a text in each row.
    MAX_TEXT_BYTES = 8192,
};

const char *perfd_trace_check(const Perfd__Trace *trace, uint64_t first_ns)
{
    if (!trace)
        return NULL;
    size_t count = trace->n_kind;
    if (trace->n_time_delta != count || trace->n_cpu != count || trace->n_tid != count ||
        trace->n_shape != count)
        return "a chunk has columns of unequal length";
    uint64_t values = 0, texts = 0, time_ns = first_ns;
    for (size_t i = 0; i < count; i++) {
        values += trace->shape[i] / TEXTS_PER_SHAPE;
        texts += trace->shape[i] % TEXTS_PER_SHAPE;
        time_ns += (uint64_t)trace->time_delta[i];
        if (time_ns > TRACE_MAX_NS)
            return "an event's time is negative or too large";
        if (trace->cpu[i] > TIMELINE_MAX_CPUS)
            return "an event is on a CPU past the 4,096th";
    }
    if (values != trace->n_values || texts != trace->n_texts)
        return "a chunk's events miscount their values or texts";
    for (size_t i = 0; i < trace->n_texts; i++)
        if (trace->texts[i] >= trace->n_text_table)
            return "an event has a text that does not exist";
    for (size_t i = 0; i < trace->n_text_table; i++)
        if (trace->text_table[i].len > MAX_TEXT_BYTES)
            return "an event's text is more than 8,192 bytes long";
    return NULL;
}

size_t perfd_trace_visit(const Perfd__Trace *trace, uint64_t first_ns,
                         void (*visit)(void *context, const struct trace_event *event), void *context)
{
    if (!trace)
        return 0;
    string_list table = {0};
    for (size_t i = 0; i < trace->n_text_table; i++) {
        const ProtobufCBinaryData *text = &trace->text_table[i];
        VEC_PUSH(&table, xstrndup(text->len ? (const char *)text->data : "", text->len));
    }
    uint64_t time_ns = first_ns;
    for (size_t i = 0, value = 0, text = 0; i < trace->n_kind; i++) {
        time_ns += (uint64_t)trace->time_delta[i];
        struct trace_event event = {time_ns, trace->kind[i], (int32_t)trace->cpu[i] - 1,
                                    .tid = trace->tid[i]};
        // A later release may give a kind more of either.
        for (size_t n = 0; n < trace->shape[i] / TEXTS_PER_SHAPE; n++, value++)
            if (n < TRACE_MAX_VALUES)
                event.values[n] = trace->values[value];
        for (size_t n = 0; n < trace->shape[i] % TEXTS_PER_SHAPE; n++, text++)
            if (n < TRACE_MAX_TEXTS && trace->texts[text] < table.count)
                event.texts[n] = table.items[trace->texts[text]];
        visit(context, &event);
    }
    string_list_free(&table);
    return trace->n_kind;
}

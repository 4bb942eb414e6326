#include "common/recording/trace_columns.h"

#include <string.h>
#include <zlib.h>

#include "common/base/message.h"

// Two texts with one hash only cost a repeat in the table.
static uint32_t place_of_text(struct trace_columns *columns, const char *text)
{
    size_t size = strnlen(text, TRACE_MAX_TEXT_BYTES);
    uint64_t hash = map_pair(size, crc32(0, (const uint8_t *)text, size));
    size_t place = map_get(&columns->text_places, hash);
    if (place && memcmp(columns->text_table.items[place - 1].data, text, size) == 0)
        return place - 1;
    VEC_PUSH(&columns->text_table, (ProtobufCBinaryData){size, (uint8_t *)xstrndup(text, size)});
    columns->text_bytes += size;
    map_put(&columns->text_places, hash, columns->text_table.count);
    return columns->text_table.count - 1;
}

void trace_columns_add(struct trace_columns *columns, const struct trace_event *event)
{
    size_t values = TRACE_MAX_VALUES, texts = TRACE_MAX_TEXTS;
    while (values > 0 && event->values[values - 1] == 0)
        values--;
    while (texts > 0 && !(event->texts[texts - 1] && *event->texts[texts - 1]))
        texts--;

    VEC_PUSH(&columns->times, event->time_ns);
    VEC_PUSH(&columns->kinds, event->kind);
    VEC_PUSH(&columns->cpus, event->cpu + 1);
    VEC_PUSH(&columns->tids, event->tid);
    VEC_PUSH(&columns->shapes, values * 4 + texts);
    for (size_t i = 0; i < values; i++)
        VEC_PUSH(&columns->values, event->values[i]);
    for (size_t i = 0; i < texts; i++) {
        uint32_t place = place_of_text(columns, event->texts[i] ? event->texts[i] : "");
        VEC_PUSH(&columns->texts, place);
    }
}

bool trace_columns_next(const struct trace_columns *columns, struct trace_cursor *cursor,
                        struct trace_event *event)
{
    size_t row = cursor->row++;
    if (row >= columns->kinds.count)
        return false;
    *event = (struct trace_event){columns->times.items[row], columns->kinds.items[row],
                                  (int32_t)columns->cpus.items[row] - 1, .tid = columns->tids.items[row]};
    for (size_t i = 0; i < columns->shapes.items[row] / 4; i++)
        event->values[i] = columns->values.items[cursor->value++];
    for (size_t i = 0; i < columns->shapes.items[row] % 4; i++)
        event->texts[i] = (const char *)columns->text_table.items[columns->texts.items[cursor->text++]].data;
    return true;
}

Perfd__Trace trace_columns_finish(struct trace_columns *columns, uint64_t *first_ns)
{
    VEC_EACH (time, &columns->times)
        *first_ns = MIN(*first_ns, (uint64_t)*time);
    uint64_t previous = *first_ns;
    VEC_EACH (time, &columns->times) {
        uint64_t whole = *time;
        *time = (int64_t)(whole - previous);
        previous = whole;
    }

    Perfd__Trace trace = PERFD__TRACE__INIT;
    SET_REPEATED(&trace, time_delta, &columns->times);
    SET_REPEATED(&trace, kind, &columns->kinds);
    SET_REPEATED(&trace, cpu, &columns->cpus);
    SET_REPEATED(&trace, tid, &columns->tids);
    SET_REPEATED(&trace, shape, &columns->shapes);
    SET_REPEATED(&trace, values, &columns->values);
    SET_REPEATED(&trace, texts, &columns->texts);
    SET_REPEATED(&trace, text_table, &columns->text_table);
    return trace;
}

void trace_columns_free(struct trace_columns *columns)
{
    VEC_EACH (text, &columns->text_table)
        free(text->data);
    void *arrays[] = {columns->times.items, columns->values.items,    columns->kinds.items,
                      columns->cpus.items,  columns->tids.items,      columns->shapes.items,
                      columns->texts.items, columns->text_table.items};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        free(arrays[i]);
    map_free(&columns->text_places);
    *columns = (struct trace_columns){0};
}

#include "common/perfetto/heap_history.h"

struct perfetto_heap_row heap_history_since(const struct heap_history *history, struct perfetto_heap_row row)
{
    // heapprofd forgets a stack that has nothing live, and then counts it from 0 again, under any id.
    size_t place = map_get(&history->places, row.callstack_id);
    const struct perfetto_heap_row *last = place ? &history->rows.items[place - 1] : NULL;
    if (!last || row.allocated < last->allocated || row.allocations < last->allocations ||
        row.freed < last->freed)
        return row;
    row.allocated -= last->allocated;
    row.allocations -= last->allocations;
    row.freed -= last->freed;
    row.frees -= MIN(row.frees, last->frees);
    return row;
}

void heap_history_advance(struct heap_history *history, const struct perfetto_heap_dump *dump)
{
    heap_history_free(history);
    VEC_EACH (row, &dump->rows) {
        VEC_PUSH(&history->rows, *row);
        map_put(&history->places, row->callstack_id, history->rows.count);
    }
}

void heap_history_free(struct heap_history *history)
{
    VEC_FREE(&history->rows);
    map_free(&history->places);
}

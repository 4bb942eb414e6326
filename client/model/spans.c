#include "client/model/spans.h"

#include "client/model/lookup.h"
#include "client/model/varint.h"

enum {
    SPANS_IN_BLOCK = 16,
    MAX_SPAN_BYTES = 48,

    // A span's first byte has its state and these. Its length and CPU follow, among the rest that it has.
    STATE_BITS = 3,
    WOKEN_BY_INTERRUPT = 1 << 2,
    WAKER_IN_DOUBT = 1 << 3,
    FOR_IO = 1 << 4,
    HAS_GAP = 1 << 5,
    HAS_WAKER = 1 << 6,
    HAS_FUNCTION = 1 << 7,
};

void spans_add(span_list *list, const struct state_span *span)
{
    if (list->count++ % SPANS_IN_BLOCK == 0)
        VEC_PUSH(&list->blocks,
                 (struct span_block){list->end_ns = span->start_ns, .first_byte = list->bytes.count});
    VEC_RESERVE(&list->bytes, MAX_SPAN_BYTES);
    uint8_t *at = list->bytes.items + list->bytes.count;
    uint8_t flags = *at++ = span->state | (span->woken_by_interrupt ? WOKEN_BY_INTERRUPT : 0) |
                            (span->waker_in_doubt ? WAKER_IN_DOUBT : 0) | (span->for_io ? FOR_IO : 0) |
                            (span->start_ns != list->end_ns ? HAS_GAP : 0) |
                            (span->waker != NOBODY ? HAS_WAKER : 0) |
                            (*span->kernel_function ? HAS_FUNCTION : 0);
    if (flags & HAS_GAP)
        at = put_varint(at, span->start_ns - list->end_ns);
    at = put_varint(put_varint(at, span->end_ns - span->start_ns), span->cpu);
    if (flags & HAS_WAKER)
        at = put_varint(at, span->waker);
    if (flags & HAS_FUNCTION)
        at = put_varint(at, (uintptr_t)span->kernel_function);
    list->bytes.count = at - list->bytes.items;
    list->end_ns = span->end_ns;
}

bool spans_next(struct span_cursor *cursor, struct state_span *span)
{
    if (cursor->place >= cursor->list->count)
        return false;
    if (!cursor->next || cursor->place % SPANS_IN_BLOCK == 0) {
        const struct span_block *block = &cursor->list->blocks.items[cursor->place / SPANS_IN_BLOCK];
        cursor->next = cursor->list->bytes.items + block->first_byte;
        cursor->end_ns = block->start_ns;
    }
    cursor->place++;
    uint8_t flags = *cursor->next++;
    *span = (struct state_span){.state = flags & STATE_BITS,
                                .woken_by_interrupt = flags & WOKEN_BY_INTERRUPT,
                                .waker_in_doubt = flags & WAKER_IN_DOUBT,
                                .for_io = flags & FOR_IO};
    span->start_ns = cursor->end_ns + (flags & HAS_GAP ? take_varint(&cursor->next) : 0);
    span->end_ns = cursor->end_ns = span->start_ns + take_varint(&cursor->next);
    span->cpu = take_varint(&cursor->next);
    span->waker = flags & HAS_WAKER ? take_varint(&cursor->next) : NOBODY;
    span->kernel_function = flags & HAS_FUNCTION ? (const char *)(uintptr_t)take_varint(&cursor->next) : "";
    return true;
}

struct span_cursor spans_from(const span_list *list, uint64_t time_ns)
{
    size_t later = FIRST_FROM(&list->blocks, time_ns);
    struct span_cursor cursor = {list, .place = (later - (later > 0)) * SPANS_IN_BLOCK}, ahead = cursor;
    for (struct state_span span; spans_next(&ahead, &span) && span.end_ns <= time_ns;)
        cursor = ahead;
    return cursor;
}

const struct state_span *spans_get(const span_list *list, size_t place)
{
    struct span_block *block = &list->blocks.items[place / SPANS_IN_BLOCK];
    if (!block->unpacked) {
        struct span_cursor cursor = {list, .place = place - place % SPANS_IN_BLOCK};
        size_t count = MIN(list->count - cursor.place, SPANS_IN_BLOCK);
        block->unpacked = xreallocarray(NULL, count, sizeof *block->unpacked);
        for (size_t i = 0; i < count; i++)
            spans_next(&cursor, &block->unpacked[i]);
    }
    return &block->unpacked[place % SPANS_IN_BLOCK];
}

void spans_free(span_list *list)
{
    VEC_EACH (block, &list->blocks)
        free(block->unpacked);
    VEC_FREE(&list->blocks);
    VEC_FREE(&list->bytes);
    list->count = 0;
}

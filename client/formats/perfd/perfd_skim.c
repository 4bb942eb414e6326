#include "client/formats/perfd/perfd_skim.h"

#include <stdlib.h>
#include <string.h>

#include "common/perfetto/wire.h"
#include "common/recording/trace_event.h"

// Their past matters later: a counter keeps its value, and a missed mapping misleads.
#define LASTING_SOURCES (SOURCE_BIT(SOURCE_MARKERS) | SOURCE_BIT(SOURCE_STACKS) | SOURCE_BIT(SOURCE_OFFCPU))

enum {
    CHUNK_SEGMENT = 3,
    CHUNK_NOTES = 4,
    CHUNK_LOSSES = 11,
    CHUNK_TRACE = 13,
    CHUNK_UNSAMPLED = 14,
    TRACE_KINDS = 2,
};

static bool is_needed(struct wire_field field, bool is_early)
{
    if (field.number != CHUNK_TRACE)
        return field.number == CHUNK_SEGMENT || field.number == CHUNK_NOTES || field.number == CHUNK_LOSSES ||
               field.number == CHUNK_UNSAMPLED;
    struct bytes kinds = wire_find(field.bytes, TRACE_KINDS).bytes;
    return is_early && (!kinds.left || memchr(kinds.next, TRACE_KIND(COUNTER), kinds.left));
}

Perfd__Chunk *perfd_skim(const struct scanned_chunk *chunk, source_set sources, bool is_early, bool is_final)
{
    // A segment's first chunk has the notes of all before it. A loss may be reported long after it began.
    bool has_news = !chunk->header.sequence || is_final || chunk->header.lost;
    if (!has_news && !(is_early && sources & LASTING_SOURCES))
        return chunk_unpack(chunk->bytes, 0, &chunk->header);
    uint8_t *plain = chunk_decompress(chunk->bytes, &chunk->header);
    struct bytes rest = {.next = plain, .left = plain ? chunk->header.plain_size : 0};
    size_t kept = 0;
    const uint8_t *start = rest.next;
    for (struct wire_field field; wire_next(&rest, &field); start = rest.next) {
        if (is_needed(field, is_early)) {
            memmove(plain + kept, start, rest.next - start);
            kept += rest.next - start;
        }
    }
    Perfd__Chunk *payload = rest.next ? chunk_unpack(plain, kept, &chunk->header) : NULL;
    free(plain);
    return payload;
}

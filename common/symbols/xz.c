#include "common/symbols/xz.h"

#include <lzma.h>

#include "common/base/memory.h"

enum {
    MAX_SIZE = 256 << 20,
    // Symbols and call-frame tables shrink to about a fifth, and the most regular ones to a fiftieth.
    MAX_RATIO = 200,
    ALWAYS_ALLOWED = 1 << 20,
    // xz -9 has a dictionary of 64 MiB, whose pages are only touched as they fill.
    MAX_DECODER_MEMORY = 80 << 20,
};

void *xz_unpack(const void *packed, size_t packed_size, size_t *size, const char **cause)
{
    size_t limit = MIN((uint64_t)packed_size * MAX_RATIO + ALWAYS_ALLOWED, MAX_SIZE), capacity = 0;
    uint8_t *bytes = NULL;
    lzma_stream stream = {.next_in = packed, .avail_in = packed_size};
    lzma_ret result = lzma_stream_decoder(&stream, MAX_DECODER_MEMORY, 0);
    while (result == LZMA_OK && (stream.avail_out > 0 || capacity < limit)) {
        if (stream.avail_out == 0) {
            capacity = MIN(MAX((uint64_t)capacity * 2, (uint64_t)packed_size * 4 + 1024), limit);
            bytes = xreallocarray(bytes, capacity, 1);
            stream.next_out = bytes + stream.total_out;
            stream.avail_out = capacity - stream.total_out;
        }
        result = lzma_code(&stream, LZMA_FINISH);
    }
    *size = stream.total_out;
    lzma_end(&stream);
    if (result == LZMA_STREAM_END && *size > 0)
        return xreallocarray(bytes, *size, 1);

    *cause = result == LZMA_OK || result == LZMA_MEMLIMIT_ERROR ? "unpacks to more than is allowed"
             : result == LZMA_BUF_ERROR                         ? "is cut short"
                                                                : "is not valid xz data";
    free(bytes);
    return NULL;
}

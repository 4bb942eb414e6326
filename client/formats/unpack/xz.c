// xz, with any number of streams.
#include <lzma.h>
#include <string.h>

#include "client/formats/unpack/unpacker.h"
#include "common/base/memory.h"

#define MAGIC "\3757zXZ" // and its NUL

enum {
    MAX_MEMORY = (1 << UNPACKER_MAX_WINDOW_LOG) + (1 << 20)
};

struct decoding {
    lzma_stream decoder;
    lzma_ret result;
    uint8_t input[UNPACKER_INPUT_BYTES];
};

static void *begin(struct input_stream *packed)
{
    if (memcmp(packed->head, MAGIC, sizeof MAGIC) != 0)
        return NULL;
    struct decoding *decoding = NEW(struct decoding);
    lzma_ret result = lzma_stream_decoder(&decoding->decoder, MAX_MEMORY, LZMA_CONCATENATED);
    return must_allocate(result == LZMA_OK ? decoding : NULL);
}

static size_t read_decoded(void *state, struct input_stream *stream, void *bytes, size_t room)
{
    struct decoding *decoding = state;
    lzma_stream *decoder = &decoding->decoder;
    decoder->next_out = bytes;
    decoder->avail_out = room;
    while (decoder->avail_out == room && decoding->result == LZMA_OK) {
        if (!decoder->avail_in) {
            decoder->next_in = decoding->input;
            decoder->avail_in = unpacker_read_packed(stream, decoding->input, sizeof decoding->input);
        }
        decoding->result = lzma_code(decoder, decoder->avail_in ? LZMA_RUN : LZMA_FINISH);
    }
    if (decoding->result == LZMA_MEMLIMIT_ERROR)
        unpacker_refuse_window(stream, "xz -d");
    stream->is_cut = decoder->avail_out == room && decoding->result != LZMA_STREAM_END;
    return room - decoder->avail_out;
}

static void end(void *state)
{
    lzma_end(&((struct decoding *)state)->decoder);
    free(state);
}

const struct unpacker xz_unpacker = {begin, read_decoded, end, .high_ratio = 4000};

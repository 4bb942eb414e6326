// zstd, with any number of frames.
#include <zstd.h>
#include <zstd_errors.h>

#include "client/formats/unpack/unpacker.h"
#include "common/base/memory.h"
#include "common/perf_data/bytes.h"

struct decoding {
    ZSTD_DStream *decoder;
    ZSTD_inBuffer in;
    bool between_frames;
    uint8_t input[UNPACKER_INPUT_BYTES];
};

static void *begin(struct input_stream *packed)
{
    uint32_t magic =
        bytes_u32(&(struct bytes){.next = (const uint8_t *)packed->head, .left = packed->head_size});
    // pzstd begins with a frame that is to be skipped.
    if (magic != ZSTD_MAGICNUMBER && (magic & ZSTD_MAGIC_SKIPPABLE_MASK) != ZSTD_MAGIC_SKIPPABLE_START)
        return NULL;
    struct decoding *decoding = NEW(struct decoding);
    decoding->decoder = must_allocate(ZSTD_createDStream());
    ZSTD_DCtx_setParameter(decoding->decoder, ZSTD_d_windowLogMax, UNPACKER_MAX_WINDOW_LOG);
    return decoding;
}

static size_t read_decoded(void *state, struct input_stream *stream, void *bytes, size_t room)
{
    struct decoding *decoding = state;
    ZSTD_inBuffer *in = &decoding->in;
    ZSTD_outBuffer out = {bytes, room, 0};
    while (!out.pos && !stream->is_cut) {
        if (in->pos == in->size)
            *in = (ZSTD_inBuffer){decoding->input,
                                  unpacker_read_packed(stream, decoding->input, sizeof decoding->input), 0};
        if (!in->size && decoding->between_frames)
            break;
        size_t result = ZSTD_decompressStream(decoding->decoder, &out, in);
        if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
            unpacker_refuse_window(stream, "zstd -d --long=31");
        decoding->between_frames = result == 0;
        stream->is_cut = ZSTD_isError(result) || (result && !in->size && !out.pos);
    }
    return out.pos;
}

static void end(void *state)
{
    ZSTD_freeDStream(((struct decoding *)state)->decoder);
    free(state);
}

const struct unpacker zstd_unpacker = {begin, read_decoded, end, .high_ratio = 4000};

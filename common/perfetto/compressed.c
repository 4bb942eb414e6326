// Packets that hold a compressed run of others.
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "common/perfetto/decoder_parts.h"

enum {
    PIECE_BYTES = 64 << 10,
};

struct unpacking {
    struct perfetto_decoder *decoder;
    struct perfetto_framer framer;
    uint8_t piece[PIECE_BYTES];
};

// Returns false once the limit is passed.
static bool pass_on(struct unpacking *unpacking, size_t size)
{
    struct perfetto_decoder *decoder = unpacking->decoder;
    decoder->unpacked_bytes += size;
    decoder->summary.expands_too_far |= decoder->unpacked_bytes > decoder->max_unpacked_bytes;
    perfetto_framer_feed(&unpacking->framer, decoder, (struct bytes){unpacking->piece, size});
    return !decoder->summary.expands_too_far;
}

static bool inflate_packets(struct unpacking *unpacking, struct bytes packed)
{
    z_stream stream = {.next_in = packed.next, .avail_in = packed.left};
    int status = inflateInit2(&stream, MAX_WBITS + 32); // with zlib's header or gzip's
    while (status == Z_OK) {
        stream.next_out = unpacking->piece;
        stream.avail_out = PIECE_BYTES;
        status = inflate(&stream, Z_NO_FLUSH);
        if (!pass_on(unpacking, PIECE_BYTES - stream.avail_out))
            break;
    }
    inflateEnd(&stream);
    return status == Z_STREAM_END;
}

static bool unzstd_packets(struct unpacking *unpacking, struct bytes packed)
{
    ZSTD_DCtx *context = must_allocate(ZSTD_createDCtx());
    ZSTD_inBuffer in = {packed.next, packed.left, 0};
    ZSTD_outBuffer out;
    size_t status;
    do {
        out = (ZSTD_outBuffer){unpacking->piece, PIECE_BYTES, 0};
        status = ZSTD_decompressStream(context, &out, &in);
    } while (!ZSTD_isError(status) && pass_on(unpacking, out.pos) &&
             (in.pos < in.size || (status && out.pos == out.size)));
    ZSTD_freeDCtx(context);
    return status == 0;
}

bool perfetto_unpack(struct perfetto_decoder *decoder, uint32_t field, struct bytes packed)
{
    // No writer nests them.
    if (decoder->is_unpacking)
        return false;
    struct unpacking *unpacking = xmalloc(sizeof *unpacking);
    unpacking->decoder = decoder;
    unpacking->framer = (struct perfetto_framer){0};
    decoder->is_unpacking = true;
    bool is_whole =
        field == PACKET_ZSTD ? unzstd_packets(unpacking, packed) : inflate_packets(unpacking, packed);
    is_whole &= perfetto_framer_finish(&unpacking->framer, decoder);
    decoder->is_unpacking = false;
    free(unpacking);
    return is_whole;
}

void perfetto_read_deflated(const struct perfetto_packet *packet)
{
    if (!perfetto_unpack(packet->decoder, PACKET_DEFLATED, packet->body))
        perfetto_lose_bytes(packet->decoder);
}

void perfetto_read_zstd(const struct perfetto_packet *packet)
{
    if (!perfetto_unpack(packet->decoder, PACKET_ZSTD, packet->body))
        perfetto_lose_bytes(packet->decoder);
}

// A recording, through one of perfctl's analyses. After the byte that chooses it, each piece is a chunk's
// header and its plain payload, which are packed and given a good checksum here. A piece that is too short
// for that, or that is marked as raw, goes into the file as it is.
#include <unistd.h>
#include <zlib.h>

#include "common/base/io.h"
#include "common/recording/chunk.h"
#include "tests/fuzz/analyses.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/mutator.h"

#define RAW '!'

static void write_chunk(int fd, struct bytes piece)
{
    static ZSTD_CCtx *compressor;
    compressor = compressor ? compressor : ZSTD_createCCtx();
    struct chunk_header header = {0};
    bytes_read(&piece, &header, sizeof header);
    size_t room = ZSTD_compressBound(piece.left);
    uint8_t *packed = xmalloc(room);
    header.payload_size = ZSTD_compressCCtx(compressor, packed, room, piece.next, piece.left, -5);
    header.plain_size = header.plain_size ? header.plain_size : piece.left;
    uint32_t checksum = crc32(crc32(0, (uint8_t *)&header, sizeof header), packed, header.payload_size);
    io_write_all(fd, CHUNK_MAGIC, strlen(CHUNK_MAGIC));
    io_write_all(fd, &checksum, sizeof checksum);
    io_write_all(fd, &header, sizeof header);
    io_write_all(fd, packed, header.payload_size);
    free(packed);
}

void fuzz(struct bytes input)
{
    uint8_t choice = next_byte(&input), header[RECORDING_HEADER_SIZE];
    recording_header_write(header);
    int fd = file_of((struct bytes){header, sizeof header});
    lseek(fd, 0, SEEK_END);
    while (input.left) {
        struct bytes piece = next_piece(&input);
        if (next_byte(&piece) == RAW || piece.left < sizeof(struct chunk_header))
            io_write_all(fd, piece.next, piece.left);
        else
            write_chunk(fd, piece);
    }
    analyse(fd, choice);
    close(fd);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    struct message_pieces layout = {&perfd__chunk__descriptor, 1, 1 + sizeof(struct chunk_header)};
    return mutate_messages(layout, data, size, room, seed);
}

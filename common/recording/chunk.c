#include "common/recording/chunk.h"

#include <string.h>
#include <zlib.h>

#include "common/base/memory.h"
#include "common/base/message.h"

// The header is the magic, the checksum of all that follows it, then struct chunk_header as it is in memory.
enum {
    CHECKSUM_OFFSET = 4,
    FIELDS_OFFSET = 8,
    COMPRESSION_LEVEL = 1,
    MALLOC_OVERHEAD = 32,
    FREE_MEMORY = 64 << 10,
    MEMORY_PER_STORED_BYTE = 4096,
};
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "headers are little-endian");
_Static_assert(FIELDS_OFFSET + sizeof(struct chunk_header) == CHUNK_HEADER_SIZE, "the header has no padding");

void recording_header_write(uint8_t bytes[RECORDING_HEADER_SIZE])
{
    uint32_t version = RECORDING_VERSION;
    memcpy(bytes, RECORDING_MAGIC, sizeof RECORDING_MAGIC - 1);
    memcpy(bytes + sizeof RECORDING_MAGIC - 1, &version, sizeof version);
}

bool recording_header_check(const uint8_t *bytes, size_t size, const char *name, struct error *error)
{
    if (size == 0)
        return FAIL(error, ERROR_BAD_RECORDING, "%s is empty", name);
    if (memcmp(bytes, RECORDING_MAGIC, MIN(size, sizeof RECORDING_MAGIC - 1)) != 0)
        return FAIL(error, ERROR_BAD_RECORDING, "%s is not a perfd recording: it does not begin as one",
                    name);
    if (size < RECORDING_HEADER_SIZE)
        return FAIL(error, ERROR_BAD_RECORDING, "%s is cut short: it ends inside its header", name);

    uint32_t version;
    memcpy(&version, bytes + sizeof RECORDING_MAGIC - 1, sizeof version);
    if (version != RECORDING_VERSION)
        return FAIL(error, ERROR_VERSION,
                    "%s has format version %u, and this release reads version %d; use a newer release", name,
                    version, RECORDING_VERSION);
    return true;
}

static uint32_t checksum_of(const uint8_t *bytes, size_t size)
{
    return crc32(0, bytes + FIELDS_OFFSET, size - FIELDS_OFFSET);
}

ProtobufCBinaryData chunk_encode(struct chunk_header header, const Perfd__Chunk *payload)
{
    ProtobufCBinaryData plain = message_pack(&payload->base);
    size_t room = ZSTD_compressBound(plain.len);
    uint8_t *bytes = xmalloc(CHUNK_HEADER_SIZE + room);
    size_t compressed =
        ZSTD_compress(bytes + CHUNK_HEADER_SIZE, room, plain.data, plain.len, COMPRESSION_LEVEL);
    // With room for the worst case, only an allocation can fail.
    must_allocate(ZSTD_isError(compressed) ? NULL : bytes);
    free(plain.data);

    header.payload_size = compressed;
    header.plain_size = plain.len;
    size_t size = CHUNK_HEADER_SIZE + compressed;
    memcpy(bytes, CHUNK_MAGIC, CHECKSUM_OFFSET);
    memcpy(bytes + FIELDS_OFFSET, &header, sizeof header);
    uint32_t checksum = checksum_of(bytes, size);
    memcpy(bytes + CHECKSUM_OFFSET, &checksum, sizeof checksum);
    return (ProtobufCBinaryData){size, bytes};
}

bool chunk_header_read(const uint8_t bytes[CHUNK_HEADER_SIZE], struct chunk_header *header)
{
    memcpy(header, bytes + FIELDS_OFFSET, sizeof *header);
    return memcmp(bytes, CHUNK_MAGIC, CHECKSUM_OFFSET) == 0 && header->payload_size <= CHUNK_MAX_PAYLOAD &&
           header->plain_size <= CHUNK_MAX_PLAIN;
}

bool chunk_verify(const uint8_t *bytes, size_t size, struct chunk_header *header)
{
    if (size < CHUNK_HEADER_SIZE || !chunk_header_read(bytes, header) ||
        size != CHUNK_HEADER_SIZE + header->payload_size)
        return false;
    uint32_t checksum;
    memcpy(&checksum, bytes + CHECKSUM_OFFSET, sizeof checksum);
    return checksum == checksum_of(bytes, size);
}

static void *allocate_within(void *room, size_t size)
{
    *(int64_t *)room -= size + MALLOC_OVERHEAD;
    return *(int64_t *)room < 0 ? NULL : xmalloc(size);
}

static void release(void *room, void *memory)
{
    (void)room;
    free(memory);
}

// A byte of a column becomes eight. An empty entry is two bytes that become a hundred, and millions of them
// compress to nothing, whereas real entries differ.
Perfd__Chunk *chunk_unpack(const uint8_t *plain, size_t size, const struct chunk_header *header)
{
    int64_t room = FREE_MEMORY + sizeof(uint64_t) * (int64_t)header->plain_size +
                   MEMORY_PER_STORED_BYTE * (int64_t)header->payload_size;
    return perfd__chunk__unpack(&(ProtobufCAllocator){allocate_within, release, &room}, size, plain);
}

uint8_t *chunk_decompress(const uint8_t *bytes, const struct chunk_header *header)
{
    // Making a context takes as long as a small chunk does.
    static _Thread_local ZSTD_DCtx *context;
    context = context ? context : must_allocate(ZSTD_createDCtx());
    uint8_t *plain = xmalloc(header->plain_size);
    if (ZSTD_decompressDCtx(context, plain, header->plain_size, bytes + CHUNK_HEADER_SIZE,
                            header->payload_size) == header->plain_size)
        return plain;
    free(plain);
    return NULL;
}

Perfd__Chunk *chunk_decode(const uint8_t *bytes, const struct chunk_header *header)
{
    uint8_t *plain = chunk_decompress(bytes, header);
    Perfd__Chunk *payload = plain ? chunk_unpack(plain, header->plain_size, header) : NULL;
    free(plain);
    return payload;
}

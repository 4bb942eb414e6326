// The bytes of a recording: a file header, then chunks, each a plain header and a compressed Perfd__Chunk.
// docs/protocol.md is the specification.
#pragma once

#include <zstd.h>

#include "common/base/error.h"
#include "proto/recording.pb-c.h"

#define RECORDING_MAGIC "\x89PERFD\r\n"
#define CHUNK_MAGIC "PFCK"

enum {
    RECORDING_VERSION = 1,
    RECORDING_HEADER_SIZE = 12,
    CHUNK_HEADER_SIZE = 56,
    CHUNK_MAX_PAYLOAD = 8 << 20,
    CHUNK_MAX_PLAIN = 32 << 20,
    DAEMON_STREAM = 0,
};

struct chunk_header {
    uint32_t payload_size; // compressed
    uint32_t plain_size;
    uint32_t stream;
    uint32_t segment;  // within the stream, from 0
    uint32_t sequence; // within the segment, from 0
    // Counts for readers that do not decompress, such as the daemon.
    uint32_t samples;
    uint64_t lost;
    // The time that the chunk covers.
    uint64_t first_ns;
    uint64_t last_ns;
};

void recording_header_write(uint8_t bytes[RECORDING_HEADER_SIZE]);

// Checks the first `size` bytes of a file. `name` is for the error.
bool recording_header_check(const uint8_t *bytes, size_t size, const char *name, struct error *error);

// Returns a whole chunk, which the caller frees. The header's two sizes are filled in here.
ProtobufCBinaryData chunk_encode(struct chunk_header header, const Perfd__Chunk *payload);

// Returns false if the bytes are not a chunk header, or its sizes are over the limits.
bool chunk_header_read(const uint8_t bytes[CHUNK_HEADER_SIZE], struct chunk_header *header);

// Whether `size` bytes are exactly one chunk with a good checksum.
bool chunk_verify(const uint8_t *bytes, size_t size, struct chunk_header *header);

// Decodes a verified chunk, or returns NULL. The caller frees the result with message_free.
Perfd__Chunk *chunk_decode(const uint8_t *bytes, const struct chunk_header *header);

// The same in two steps, for a reader that leaves some of the fields out between them.
uint8_t *chunk_decompress(const uint8_t *bytes, const struct chunk_header *header);
Perfd__Chunk *chunk_unpack(const uint8_t *plain, size_t size, const struct chunk_header *header);

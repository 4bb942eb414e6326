// An input's bytes in order, unpacked if the file is compressed. A way of compressing is a file in this
// folder, a line here and a row in input_stream.c.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/base/error.h"

enum {
    INPUT_HEAD_BYTES = 4096
};

struct input_stream {
    int fd; // seekable, and the caller's
    const char *name;
    char head[INPUT_HEAD_BYTES + 1]; // the first unpacked bytes, and a NUL
    size_t head_size, head_given;
    const struct unpacker *unpacker; // NULL if the file is plain
    void *unpacker_state;
    int64_t offset; // in the file
    uint64_t plain_bytes;
    // At the end, these say why. Compressed data that is cut or damaged gives what came before.
    bool is_cut, failed;
    struct error error;
};

struct unpacker {
    const char *extension; // or NULL
    // Returns NULL if `stream->head`, which is still packed, is not of its kind. Otherwise returns its state,
    // having set `stream->offset` to where it will read.
    void *(*open)(struct input_stream *stream);
    // Returns 0 only at the end, having set `stream->is_cut`.
    size_t (*read)(void *state, struct input_stream *stream, void *bytes, size_t room);
    void (*close)(void *state);
};

extern const struct unpacker gzip_unpacker, atrace_unpacker;

// What so many compressed bytes may expand to. Real traces shrink to about a twelfth, and a bomb far more.
static inline uint64_t input_expansion_limit(uint64_t packed_bytes)
{
    return (UINT64_C(128) << 20) + 100 * packed_bytes;
}

void input_stream_open(struct input_stream *stream, int fd, const char *name);

// Starts with the head. Returns 0 only at the end.
size_t input_stream_read(struct input_stream *stream, void *bytes, size_t room);

// The file's next bytes as they are, for an unpacker.
size_t input_stream_read_packed(struct input_stream *stream, void *bytes, size_t room);

void input_stream_close(struct input_stream *stream);

// The length of a file's name without its extension, and that of its compression.
size_t input_stem_length(const char *name);

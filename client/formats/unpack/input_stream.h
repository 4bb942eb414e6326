// An input's bytes in order, unpacked if the file is compressed, once or several times. A way of compressing
// is a file in this folder, a line in unpacker.h and a row in input_stream.c.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "common/base/error.h"

enum {
    INPUT_HEAD_BYTES = 4096,
    INPUT_MAX_DEPTH = 6, // of compressions and archives inside each other
};

// Of a file and all that is inside it, so that the limits hold however it is nested.
struct input_totals {
    uint64_t file_bytes; // read so far
    uint64_t unpacked_bytes, members;
    bool is_repetitive; // so that it may expand further
};

struct input_stream {
    const char *name;
    char head[INPUT_HEAD_BYTES + 1]; // the first unpacked bytes, and a NUL
    size_t head_size, head_given;
    uint64_t plain_bytes;
    // At the end, these say why. Compressed data that is cut or damaged gives what came before.
    bool has_ended, is_cut, failed;
    struct error error;

    struct input_totals *totals;
    unsigned depth; // 0 for a plain file

    // It reads either a part of a file...
    int fd;
    uint64_t offset, end;
    bool is_in_copy;
    // ...or another stream.
    struct input_stream *packed;
    const struct unpacker *unpacker;
    void *unpacker_state;
    int64_t allowance; // what it may still give without reading more

    bool has_crc;
    uint32_t crc, stated_crc;
    FILE *copy;
};

// A part of a file, as an archive describes it.
struct input_part {
    uint64_t offset, size;
    bool is_deflated, has_crc;
    uint32_t crc; // of the inflated bytes
};

// What the compressed parts inside a recording may expand to. Real ones shrink to about a twelfth, and a bomb
// far more.
static inline uint64_t input_expansion_limit(uint64_t packed_bytes)
{
    return (UINT64_C(128) << 20) + 100 * packed_bytes;
}

// `fd` must be seekable, and stays the caller's.
void input_stream_open(struct input_stream *stream, int fd, const char *name, struct input_totals *totals);

// `archive` has been through input_stream_as_file, and must outlive `stream`.
void input_stream_open_part(struct input_stream *stream, const struct input_stream *archive,
                            struct input_part part, const char *name);

// Starts with the head. Returns 0 only at the end.
size_t input_stream_read(struct input_stream *stream, void *bytes, size_t room);

// Checksums come last, so only this tells whether what was read is right.
void input_stream_skip_to_end(struct input_stream *stream);

// All of a stream that has not been read yet, as a file of the stream's: the input itself if that is plain,
// or else a copy that has no name. Returns -1 on failure.
int input_stream_as_file(struct input_stream *stream, struct error *error);

void input_stream_close(struct input_stream *stream);

// The length of a file's name without the extensions of compressions and archives.
size_t input_unpacked_name_length(const char *name);

// The same, and without its own extension.
size_t input_stem_length(const char *name);

// One way of compressing, as input_stream.c uses it.
#pragma once

#include "client/formats/unpack/input_stream.h"

enum {
    UNPACKER_INPUT_BYTES = 64 << 10,
    // The largest that xz's and zstd's levels choose.
    UNPACKER_MAX_WINDOW_LOG = 27,
};

struct unpacker {
    // Returns NULL if `packed->head` is not of its kind, or else its state.
    void *(*open)(struct input_stream *packed);
    // Returns 0 only at the end, having set `stream->is_cut` unless the data was whole.
    size_t (*read)(void *state, struct input_stream *stream, void *bytes, size_t room);
    void (*close)(void *state);
    // For repetitive data. It is below what the method makes of zeros, so that those are still refused.
    int high_ratio;
};

// The last has no header to know it by, and takes anything.
extern const struct unpacker gzip_unpacker, atrace_unpacker, xz_unpacker, zstd_unpacker, utf16_unpacker,
    deflate_unpacker;

// The next bytes that are to be unpacked. Returns 0 only at their end.
size_t unpacker_read_packed(struct input_stream *stream, void *bytes, size_t room);

// Fails the stream. `command` would unpack it.
void unpacker_refuse_window(struct input_stream *stream, const char *command);

// gzip, and the zlib stream that `atrace -z` writes after "TRACE:".
#include <string.h>
#include <zlib.h>

#include "client/formats/unpack/input_stream.h"
#include "common/base/memory.h"
#include "common/base/text.h"

#define GZIP_MAGIC "\x1f\x8b"
#define ATRACE_BANNER "TRACE:"

enum {
    GZIP_OR_ZLIB_WINDOW = MAX_WBITS + 32
};

struct inflation {
    bool gzip;
    bool crlf; // it came through a terminal, as old adb's shell is, which put a CR before each LF
    bool between_members;
    z_stream inflater;
    uint8_t input[128 << 10];
};

static struct inflation *begin(struct input_stream *stream, const char *body, bool gzip, bool crlf)
{
    struct inflation *inflation = NEW(struct inflation);
    inflation->gzip = gzip;
    inflation->crlf = crlf;
    stream->offset = body - stream->head;
    return must_allocate(inflateInit2(&inflation->inflater, GZIP_OR_ZLIB_WINDOW) == Z_OK ? inflation : NULL);
}

static void *open_gzip(struct input_stream *stream)
{
    return text_starts_with(stream->head, GZIP_MAGIC) ? begin(stream, stream->head, true, false) : NULL;
}

static void *open_atrace(struct input_stream *stream)
{
    const char *at = strstr(stream->head, ATRACE_BANNER);
    if (!at)
        return NULL;
    at += strlen(ATRACE_BANNER);
    bool crlf = *at == '\r';
    at += crlf;
    bool found = at[0] == '\n' && at[1] == 'x' && ('x' << 8 | (uint8_t)at[2]) % 31 == 0;
    return found ? begin(stream, at + 1, false, crlf) : NULL;
}

static size_t undo_crlf(struct input_stream *stream, uint8_t *bytes, size_t size)
{
    // What follows a CR at the very end is in the next read.
    if (size > 1 && bytes[size - 1] == '\r') {
        size--;
        stream->offset--;
    }
    size_t kept = 0;
    for (size_t i = 0; i < size; i++)
        if (bytes[i] != '\r' || i + 1 == size || bytes[i + 1] != '\n')
            bytes[kept++] = bytes[i];
    return kept;
}

static size_t read_inflated(void *state, struct input_stream *stream, void *bytes, size_t room)
{
    struct inflation *inflation = state;
    z_stream *inflater = &inflation->inflater;
    inflater->next_out = bytes;
    inflater->avail_out = room;
    while (inflater->avail_out == room && (!inflation->between_members || inflation->gzip)) {
        if (!inflater->avail_in) {
            size_t size = input_stream_read_packed(stream, inflation->input, sizeof inflation->input);
            inflater->next_in = inflation->input;
            inflater->avail_in = inflation->crlf ? undo_crlf(stream, inflation->input, size) : size;
        }
        // Gzip files can be joined end to end.
        if (inflation->between_members && (!inflater->avail_in || *inflater->next_in != GZIP_MAGIC[0]))
            break;
        if (inflation->between_members)
            inflateReset(inflater);
        int result = inflate(inflater, Z_NO_FLUSH);
        inflation->between_members = result == Z_STREAM_END;
        if (result != Z_OK && result != Z_STREAM_END)
            break;
    }
    stream->is_cut = !inflation->between_members;
    return room - inflater->avail_out;
}

static void end(void *state)
{
    inflateEnd(&((struct inflation *)state)->inflater);
    free(state);
}

const struct unpacker gzip_unpacker = {".gz", open_gzip, read_inflated, end};
const struct unpacker atrace_unpacker = {NULL, open_atrace, read_inflated, end};

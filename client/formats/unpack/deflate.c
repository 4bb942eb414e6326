// gzip, the zlib stream that `atrace -z` writes after "TRACE:", and the bare data in a zip.
#include <string.h>
#include <zlib.h>

#include "client/formats/unpack/unpacker.h"
#include "common/base/memory.h"
#include "common/base/text.h"

#define GZIP_MAGIC "\x1f\x8b"
#define ATRACE_BANNER "TRACE:"

// As inflateInit2 takes them.
enum framing {
    BARE = -MAX_WBITS,
    ZLIB = MAX_WBITS,
    GZIP = MAX_WBITS + 16,
};

struct inflation {
    enum framing framing;
    bool crlf; // it came through a terminal, as old adb's shell is, which put a CR before each LF
    bool holds_cr;
    bool between_members, is_damaged;
    z_stream inflater;
    uint8_t input[UNPACKER_INPUT_BYTES];
};

static struct inflation *begin(enum framing framing, bool crlf)
{
    struct inflation *inflation = NEW(struct inflation);
    inflation->framing = framing;
    inflation->crlf = crlf;
    return must_allocate(inflateInit2(&inflation->inflater, framing) == Z_OK ? inflation : NULL);
}

static void *open_bare(struct input_stream *packed)
{
    (void)packed;
    return begin(BARE, false);
}

static void *open_gzip(struct input_stream *packed)
{
    return text_starts_with(packed->head, GZIP_MAGIC) ? begin(GZIP, false) : NULL;
}

static void *open_atrace(struct input_stream *packed)
{
    const char *at = strstr(packed->head, ATRACE_BANNER);
    if (!at)
        return NULL;
    at += strlen(ATRACE_BANNER);
    bool crlf = *at == '\r';
    at += crlf;
    if (at[0] != '\n' || at[1] != 'x' || ('x' << 8 | (uint8_t)at[2]) % 31 != 0)
        return NULL;
    packed->head_given = at + 1 - packed->head;
    return begin(ZLIB, crlf);
}

static size_t read_without_crs(struct inflation *inflation, struct input_stream *stream)
{
    uint8_t *bytes = inflation->input;
    size_t size = inflation->holds_cr, more, kept = 0;
    bytes[0] = '\r';
    do
        size += more = unpacker_read_packed(stream, bytes + size, sizeof inflation->input - size);
    while (more && size < 2);
    // What follows a CR at the very end is in the next read.
    inflation->holds_cr = more && bytes[size - 1] == '\r';
    size -= inflation->holds_cr;
    for (size_t i = 0; i < size; i++)
        if (bytes[i] != '\r' || i + 1 == size || bytes[i + 1] != '\n')
            bytes[kept++] = bytes[i];
    return kept;
}

static void refill(struct inflation *inflation, struct input_stream *stream)
{
    inflation->inflater.next_in = inflation->input;
    inflation->inflater.avail_in =
        inflation->crlf ? read_without_crs(inflation, stream)
                        : unpacker_read_packed(stream, inflation->input, sizeof inflation->input);
}

// Gzip files can be joined end to end, and padded with zeros. Anything else is taken for a damaged member.
static bool begin_next_member(struct inflation *inflation, struct input_stream *stream)
{
    z_stream *inflater = &inflation->inflater;
    for (; inflation->framing == GZIP; inflater->next_in++, inflater->avail_in--) {
        if (!inflater->avail_in)
            refill(inflation, stream);
        if (!inflater->avail_in)
            break;
        if (*inflater->next_in)
            return inflateReset(inflater) == Z_OK;
    }
    return false;
}

static size_t read_inflated(void *state, struct input_stream *stream, void *bytes, size_t room)
{
    struct inflation *inflation = state;
    z_stream *inflater = &inflation->inflater;
    inflater->next_out = bytes;
    inflater->avail_out = room;
    while (inflater->avail_out == room && !inflation->is_damaged) {
        if (inflation->between_members && !begin_next_member(inflation, stream))
            return 0;
        if (!inflater->avail_in)
            refill(inflation, stream);
        int result = inflate(inflater, Z_NO_FLUSH);
        inflation->between_members = result == Z_STREAM_END;
        inflation->is_damaged = result != Z_OK && result != Z_STREAM_END;
    }
    stream->is_cut = inflater->avail_out == room;
    return room - inflater->avail_out;
}

static void end(void *state)
{
    inflateEnd(&((struct inflation *)state)->inflater);
    free(state);
}

const struct unpacker gzip_unpacker = {open_gzip, read_inflated, end, .high_ratio = 500};
const struct unpacker atrace_unpacker = {open_atrace, read_inflated, end, .high_ratio = 500};
const struct unpacker deflate_unpacker = {open_bare, read_inflated, end, .high_ratio = 500};

#include "client/formats/unpack/input_stream.h"

#include <string.h>

#include "client/text/units.h"
#include "common/base/io.h"
#include "common/base/memory.h"
#include "common/base/text.h"

static const struct unpacker *const unpackers[] = {
    &gzip_unpacker,
    &atrace_unpacker,
};

size_t input_stream_read_packed(struct input_stream *stream, void *bytes, size_t room)
{
    ssize_t size = io_read_at(stream->fd, bytes, room, stream->offset);
    if (size < 0)
        stream->failed = !FAIL_ERRNO(&stream->error, "cannot read %s", stream->name);
    stream->offset += MAX(size, 0);
    return MAX(size, 0);
}

static size_t read_plain(struct input_stream *stream, void *bytes, size_t room)
{
    if (!stream->unpacker)
        return input_stream_read_packed(stream, bytes, room);
    size_t size = stream->unpacker->read(stream->unpacker_state, stream, bytes, room);
    uint64_t limit = input_expansion_limit(stream->offset);
    stream->plain_bytes += size;
    if (stream->plain_bytes > limit)
        stream->failed = !FAIL(&stream->error, ERROR_LIMIT, "%s expands to over %s, the limit for its size",
                               stream->name, format_size(limit).text);
    return stream->failed ? 0 : size;
}

static void read_head(struct input_stream *stream)
{
    size_t size = 0;
    for (size_t more = 1; more && size < INPUT_HEAD_BYTES; size += more)
        more = read_plain(stream, stream->head + size, INPUT_HEAD_BYTES - size);
    stream->head[stream->head_size = size] = '\0';
}

void input_stream_open(struct input_stream *stream, int fd, const char *name)
{
    *stream = (struct input_stream){.fd = fd, .name = name};
    read_head(stream);
    for (size_t i = 0; i < COUNT_OF(unpackers) && !stream->unpacker; i++)
        if ((stream->unpacker_state = unpackers[i]->open(stream)))
            stream->unpacker = unpackers[i];
    if (stream->unpacker)
        read_head(stream);
}

size_t input_stream_read(struct input_stream *stream, void *bytes, size_t room)
{
    size_t size = MIN(room, stream->head_size - stream->head_given);
    memcpy(bytes, stream->head + stream->head_given, size);
    stream->head_given += size;
    return size ? size : read_plain(stream, bytes, room);
}

void input_stream_close(struct input_stream *stream)
{
    if (stream->unpacker)
        stream->unpacker->close(stream->unpacker_state);
}

size_t input_stem_length(const char *name)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < COUNT_OF(unpackers); i++)
        if (unpackers[i]->extension && text_ends_with(name, unpackers[i]->extension))
            length -= strlen(unpackers[i]->extension);
    const char *dot = memrchr(name, '.', length);
    return dot && dot > name ? (size_t)(dot - name) : length;
}

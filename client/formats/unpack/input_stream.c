#include "client/formats/unpack/input_stream.h"

#include <string.h>
#include <strings.h>
#include <zlib.h>

#include "client/formats/unpack/unpacker.h"
#include "client/os/files.h"
#include "client/text/units.h"
#include "common/base/io.h"
#include "common/base/memory.h"

// Compressed data may expand to FREE_BYTES plus MAX_RATIO times its size. That holds for the whole file,
// against nested bombs, and for each stretch of it, against one that follows other data.
enum {
    FREE_BYTES = 128 << 20,
    MAX_RATIO = 200,
};

#define WHOLE_FILE UINT64_MAX

static const struct unpacker *const unpackers[] = {
    &gzip_unpacker, &zstd_unpacker, &xz_unpacker, &utf16_unpacker, &atrace_unpacker,
};

static const char *const extensions[] = {".gz",  ".gzip", ".zst", ".zstd", ".xz",
                                         ".zip", ".tar",  ".tgz", ".txz",  ".tzst"};

static size_t read_file(struct input_stream *stream, void *bytes, size_t room)
{
    ssize_t size = io_read_at(stream->fd, bytes, MIN(room, stream->end - stream->offset), stream->offset);
    if (size < 0) {
        stream->failed = !FAIL_ERRNO(&stream->error, "cannot read %s", stream->name);
        return 0;
    }
    stream->offset += size;
    stream->totals->file_bytes += stream->is_in_copy ? 0 : size;
    stream->is_cut = !size && stream->end != WHOLE_FILE && stream->offset < stream->end;
    return size;
}

static int64_t max_ratio(const struct input_stream *stream)
{
    return stream->totals->is_repetitive ? stream->unpacker->high_ratio : MAX_RATIO;
}

size_t unpacker_read_packed(struct input_stream *stream, void *bytes, size_t room)
{
    size_t size = input_stream_read(stream->packed, bytes, room);
    stream->allowance = MIN(stream->allowance + max_ratio(stream) * (int64_t)size,
                            FREE_BYTES + max_ratio(stream) * UNPACKER_INPUT_BYTES);
    return size;
}

void unpacker_refuse_window(struct input_stream *stream, const char *command)
{
    stream->failed = !FAIL(&stream->error, ERROR_LIMIT,
                           "%s was compressed with a window of over %s, which is the limit; unpack it first "
                           "with '%s'",
                           stream->name, format_size(1 << UNPACKER_MAX_WINDOW_LOG).text, command);
}

static size_t read_unpacked(struct input_stream *stream, void *bytes, size_t room)
{
    struct input_totals *totals = stream->totals;
    size_t size = stream->unpacker->read(stream->unpacker_state, stream, bytes, MIN(room, FREE_BYTES / 16));
    totals->unpacked_bytes += size;
    stream->allowance -= size;
    if (stream->allowance < 0 || totals->unpacked_bytes > FREE_BYTES + max_ratio(stream) * totals->file_bytes)
        stream->failed =
            !FAIL(&stream->error, ERROR_LIMIT,
                  "%s expands to over %s, the limit for its size; if you trust it, unpack it first",
                  stream->name, format_size(totals->unpacked_bytes - size).text);
    if (!size && !stream->failed && !stream->is_cut) {
        input_stream_skip_to_end(stream->packed);
        stream->is_cut = stream->packed->is_cut;
    }
    if (stream->packed->failed) {
        stream->failed = true;
        stream->error = stream->packed->error;
    }
    return stream->failed ? 0 : size;
}

static size_t read_past_head(struct input_stream *stream, void *bytes, size_t room)
{
    if (stream->has_ended || !room)
        return 0;
    size_t size = (stream->unpacker ? read_unpacked : read_file)(stream, bytes, room);
    stream->plain_bytes += size;
    stream->has_ended = !size;
    if (stream->has_crc) {
        stream->crc = crc32_z(stream->crc, bytes, size);
        stream->is_cut |= !size && stream->crc != stream->stated_crc;
    }
    return size;
}

static void read_head(struct input_stream *stream)
{
    while (!stream->has_ended && stream->head_size < INPUT_HEAD_BYTES)
        stream->head_size +=
            read_past_head(stream, stream->head + stream->head_size, INPUT_HEAD_BYTES - stream->head_size);
}

// Makes `stream` give what it gave until now, unpacked. Its head is then still to be read.
static bool add_unpacker(struct input_stream *stream, const struct unpacker *unpacker)
{
    void *state = unpacker->open(stream);
    if (!state)
        return false;
    struct input_stream *packed = xmemdup(stream, sizeof *stream);
    *stream = (struct input_stream){.name = packed->name,
                                    .totals = packed->totals,
                                    .depth = packed->depth,
                                    .packed = packed,
                                    .unpacker = unpacker,
                                    .unpacker_state = state,
                                    .allowance = FREE_BYTES};
    return true;
}

static void unpack_fully(struct input_stream *stream)
{
    for (; stream->depth <= INPUT_MAX_DEPTH; stream->depth++) {
        read_head(stream);
        bool is_packed = false;
        for (size_t i = 0; i < COUNT_OF(unpackers) && !is_packed; i++)
            is_packed = add_unpacker(stream, unpackers[i]);
        if (!is_packed)
            return;
    }
    stream->has_ended = stream->failed = true;
    error_set(&stream->error, ERROR_LIMIT,
              "%s is inside more than %d archives and compressions, which is the limit", stream->name,
              INPUT_MAX_DEPTH);
}

void input_stream_open(struct input_stream *stream, int fd, const char *name, struct input_totals *totals)
{
    *stream = (struct input_stream){.name = name, .totals = totals, .fd = fd, .end = WHOLE_FILE};
    unpack_fully(stream);
}

void input_stream_open_part(struct input_stream *stream, const struct input_stream *archive,
                            struct input_part part, const char *name)
{
    *stream = (struct input_stream){.name = name,
                                    .totals = archive->totals,
                                    .depth = archive->depth + 1,
                                    .fd = archive->copy ? fileno(archive->copy) : archive->fd,
                                    .offset = part.offset,
                                    .end = part.offset + MIN(part.size, INT64_MAX / 2),
                                    .is_in_copy = archive->copy};
    if (part.is_deflated)
        add_unpacker(stream, &deflate_unpacker);
    stream->has_crc = part.has_crc;
    stream->stated_crc = part.crc;
    unpack_fully(stream);
}

size_t input_stream_read(struct input_stream *stream, void *bytes, size_t room)
{
    size_t size = MIN(room, stream->head_size - stream->head_given);
    memcpy(bytes, stream->head + stream->head_given, size);
    stream->head_given += size;
    return size ? size : read_past_head(stream, bytes, room);
}

void input_stream_skip_to_end(struct input_stream *stream)
{
    char bytes[16 << 10];
    while (stream->depth && input_stream_read(stream, bytes, sizeof bytes))
        continue;
}

static bool write_copy(struct input_stream *stream, struct error *error)
{
    if (!(stream->copy = tmpfile()))
        return FAIL_ERRNO(error, "cannot create a temporary file to unpack %s into", stream->name);
    uint64_t limit = file_free_bytes(fileno(stream->copy)) / 2;
    char bytes[64 << 10];
    for (size_t size; (size = input_stream_read(stream, bytes, sizeof bytes));) {
        if (stream->plain_bytes > limit)
            return FAIL(error, ERROR_LIMIT,
                        "%s expands to over %s, which is half the room for temporary files; unpack it first",
                        stream->name, format_size(limit).text);
        if (!io_write_all(fileno(stream->copy), bytes, size))
            return FAIL_ERRNO(error, "cannot unpack %s into a temporary file", stream->name);
    }
    // A perf.data's age tells whether a program has been rebuilt since.
    const struct input_stream *source = stream;
    while (source->packed)
        source = source->packed;
    return file_copy_time(source->fd, fileno(stream->copy)) ||
           FAIL_ERRNO(error, "cannot date the temporary copy of %s", stream->name);
}

int input_stream_as_file(struct input_stream *stream, struct error *error)
{
    if (stream->depth && !write_copy(stream, error))
        return -1;
    if (stream->failed)
        *error = stream->error;
    return stream->failed ? -1 : stream->copy ? fileno(stream->copy) : stream->fd;
}

void input_stream_close(struct input_stream *stream)
{
    if (stream->copy)
        fclose(stream->copy);
    if (!stream->unpacker)
        return;
    stream->unpacker->close(stream->unpacker_state);
    input_stream_close(stream->packed);
    free(stream->packed);
}

// Of the extension of a compression or an archive that ends these bytes of a name, or 0.
static size_t extension_length(const char *name, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(extensions); i++) {
        size_t size = strlen(extensions[i]);
        if (length > size && strncasecmp(name + length - size, extensions[i], size) == 0)
            return size;
    }
    return 0;
}

size_t input_unpacked_name_length(const char *name)
{
    size_t length = strlen(name);
    for (size_t size; (size = extension_length(name, length));)
        length -= size;
    return length;
}

size_t input_stem_length(const char *name)
{
    size_t length = input_unpacked_name_length(name);
    const char *dot = memrchr(name, '.', length);
    return dot && dot > name ? (size_t)(dot - name) : length;
}

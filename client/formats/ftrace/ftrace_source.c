#include "client/formats/ftrace/ftrace_source.h"

#include <string.h>
#include <zlib.h>

#include "client/formats/input_format.h"
#include "client/text/units.h"
#include "common/base/io.h"

#define ATRACE_BANNER "TRACE:"
// What compressed text may expand to. Real traces shrink to about a twelfth.
#define FREE_PLAIN_BYTES (UINT64_C(128) << 20)
#define MAX_EXPANSION 100

enum {
    BUFFER_BYTES = 128 << 10,
    MAX_LINE_BYTES = 8192,
    GZIP_OR_ZLIB_WINDOW = MAX_WBITS + 32,
};

struct ftrace_source {
    int fd;
    const char *name;
    off_t offset;
    struct error error;
    bool failed;

    bool packed, gzip;
    bool crlf;    // it came through a terminal, as old adb's shell is, which put a CR before each LF
    bool in_body; // of a compressed stream
    z_stream inflater;
    uint64_t plain_bytes;
    uint8_t input[BUFFER_BYTES];

    char text[BUFFER_BYTES + 1];
    size_t start, end;
    char newline;
    bool skipping; // the rest of a line that was cut
};

static bool is_gzip(const char *head, size_t size)
{
    return size >= 2 && memcmp(head, "\x1f\x8b", 2) == 0;
}

// Where the stream of `atrace -z` starts, or NULL.
static const char *find_zlib(const char *head, size_t size, bool *crlf)
{
    const char *at = memmem(head, size, ATRACE_BANNER, strlen(ATRACE_BANNER)), *end = head + size;
    if (!at)
        return NULL;
    at += strlen(ATRACE_BANNER);
    *crlf = at < end && *at == '\r';
    at += *crlf;
    bool found = end - at >= 3 && at[0] == '\n' && at[1] == 'x' && ('x' << 8 | (uint8_t)at[2]) % 31 == 0;
    return found ? at + 1 : NULL;
}

bool ftrace_source_is_packed(const char *head, size_t size)
{
    bool crlf;
    return is_gzip(head, size) || find_zlib(head, size, &crlf);
}

struct ftrace_source *ftrace_source_open(int fd, const char *name)
{
    struct ftrace_source *source = NEW(struct ftrace_source);
    source->fd = fd;
    source->name = name;
    const char *head = source->text;
    ssize_t size = MAX(io_read_at(fd, source->text, INPUT_HEAD_BYTES, 0), 0);
    source->text[size] = '\0';
    source->gzip = is_gzip(head, size);
    const char *body = source->gzip ? head : find_zlib(head, size, &source->crlf);
    source->packed = source->in_body = body != NULL;
    source->newline = !body && strchr(head, '\r') && !strchr(head, '\n') ? '\r' : '\n';
    source->offset = body ? body - head : 0;
    if (source->packed)
        must_allocate(inflateInit2(&source->inflater, GZIP_OR_ZLIB_WINDOW) == Z_OK ? source : NULL);
    return source;
}

static size_t read_file(struct ftrace_source *source, void *bytes, size_t room)
{
    ssize_t size = io_read_at(source->fd, bytes, room, source->offset);
    if (size < 0)
        source->failed = !FAIL_ERRNO(&source->error, "cannot read %s", source->name);
    source->offset += MAX(size, 0);
    return MAX(size, 0);
}

static size_t undo_crlf(struct ftrace_source *source, size_t size)
{
    uint8_t *bytes = source->input;
    // What follows a CR at the very end is in the next read.
    if (size > 1 && bytes[size - 1] == '\r') {
        size--;
        source->offset--;
    }
    size_t kept = 0;
    for (size_t i = 0; i < size; i++)
        if (bytes[i] != '\r' || i + 1 == size || bytes[i + 1] != '\n')
            bytes[kept++] = bytes[i];
    return kept;
}

static size_t read_packed(struct ftrace_source *source, char *text, size_t room)
{
    z_stream *inflater = &source->inflater;
    inflater->next_out = (uint8_t *)text;
    inflater->avail_out = room;
    while (inflater->avail_out == room && (source->in_body || source->gzip)) {
        if (!inflater->avail_in) {
            size_t size = read_file(source, source->input, sizeof source->input);
            inflater->next_in = source->input;
            inflater->avail_in = source->crlf ? undo_crlf(source, size) : size;
        }
        // Gzip files can be joined end to end.
        if (!source->in_body && (!inflater->avail_in || *inflater->next_in != 0x1f))
            break;
        if (!source->in_body)
            inflateReset(inflater);
        int result = inflate(inflater, Z_NO_FLUSH);
        source->in_body = result != Z_STREAM_END;
        if (result != Z_OK && result != Z_STREAM_END)
            break;
    }
    source->plain_bytes += room - inflater->avail_out;
    uint64_t limit = FREE_PLAIN_BYTES + MAX_EXPANSION * (uint64_t)source->offset;
    if (source->plain_bytes > limit)
        source->failed = !FAIL(&source->error, ERROR_LIMIT, "%s expands to over %s, the limit for its size",
                               source->name, format_size(limit).text);
    return room - inflater->avail_out;
}

// Returns false at the end.
static bool refill(struct ftrace_source *source)
{
    source->end -= source->start;
    memmove(source->text, source->text + source->start, source->end);
    source->start = 0;
    char *free_space = source->text + source->end;
    size_t room = BUFFER_BYTES - source->end;
    size_t size =
        source->packed ? read_packed(source, free_space, room) : read_file(source, free_space, room);
    source->end += size;
    return size && !source->failed;
}

static char *hand_out(char *line, size_t length)
{
    while (length && line[length - 1] == '\r')
        length--;
    line[MIN(length, MAX_LINE_BYTES)] = '\0';
    return line;
}

char *ftrace_source_next(struct ftrace_source *source)
{
    for (;;) {
        char *line = source->text + source->start;
        size_t available = source->end - source->start;
        const char *newline = memchr(line, source->newline, available);
        bool skipped = source->skipping;
        if (newline || available > MAX_LINE_BYTES) {
            size_t length = newline ? (size_t)(newline - line) : available;
            source->start += length + (newline != NULL);
            source->skipping = !newline;
            if (!skipped)
                return hand_out(line, length);
        } else if (!refill(source)) {
            source->start = source->end;
            // Where compressed data breaks off, so does its last line.
            bool usable = source->end && !skipped && !source->failed && !source->in_body;
            return usable ? hand_out(source->text, source->end) : NULL;
        }
    }
}

bool ftrace_source_close(struct ftrace_source *source, bool *whole, struct error *error)
{
    bool failed = source->failed;
    if (failed)
        *error = source->error;
    *whole = !source->in_body;
    if (source->packed)
        inflateEnd(&source->inflater);
    free(source);
    return !failed;
}

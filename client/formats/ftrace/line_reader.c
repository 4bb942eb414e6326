#include "client/formats/ftrace/line_reader.h"

#include <string.h>

#include "common/base/memory.h"

enum {
    MAX_LINE_BYTES = 8192
};

// Returns false at the end.
static bool refill(struct line_reader *reader)
{
    reader->end -= reader->start;
    memmove(reader->text, reader->text + reader->start, reader->end);
    reader->start = 0;
    size_t size =
        input_stream_read(reader->stream, reader->text + reader->end, LINE_READER_BYTES - reader->end);
    reader->end += size;
    return size;
}

static char *hand_out(char *line, size_t length)
{
    while (length && (line[length - 1] == '\r' || line[length - 1] == ' ' || line[length - 1] == '\t'))
        length--;
    line[MIN(length, MAX_LINE_BYTES)] = '\0';
    return line;
}

char *line_reader_next(struct line_reader *reader)
{
    const char *head = reader->stream->head;
    if (!reader->newline)
        reader->newline = strchr(head, '\r') && !strchr(head, '\n') ? '\r' : '\n';
    for (;;) {
        char *line = reader->text + reader->start;
        size_t available = reader->end - reader->start;
        const char *newline = memchr(line, reader->newline, available);
        bool skipped = reader->skipping;
        if (newline || available > MAX_LINE_BYTES) {
            size_t length = newline ? (size_t)(newline - line) : available;
            reader->start += length + (newline != NULL);
            reader->skipping = !newline;
            if (!skipped)
                return hand_out(line, length);
        } else if (!refill(reader)) {
            reader->start = reader->end;
            // Where compressed data breaks off, so does its last line.
            bool usable = reader->end && !skipped && !reader->stream->failed && !reader->stream->is_cut;
            return usable ? hand_out(reader->text, reader->end) : NULL;
        }
    }
}

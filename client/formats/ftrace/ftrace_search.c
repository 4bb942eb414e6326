#include "client/formats/ftrace/ftrace_search.h"

#include <string.h>

#include "client/formats/ftrace/ftrace_line.h"
#include "client/formats/ftrace/line_reader.h"
#include "common/base/memory.h"
#include "common/base/text.h"

// A list of processes may come before the events, and in a page the viewer too.
enum {
    TEXT_BYTES = 2 << 20,
    PAGE_BYTES = 32 << 20,
};

bool ftrace_search_finds_trace(struct input_stream *stream)
{
    const char *start = text_after_byte_order_mark(stream->head);
    bool is_page = start[strspn(start, " \t\r\n")] == '<', has_header = false, found = false;
    size_t events = 0, others = 0;
    struct line_reader *lines = NEW(struct line_reader);
    lines->stream = stream;
    for (char *text; !found && stream->plain_bytes < (is_page ? PAGE_BYTES : TEXT_BYTES) &&
                     (text = line_reader_next(lines));) {
        has_header |= text_starts_with(text_after_byte_order_mark(text), "# tracer:");
        bool is_remark = !*text || *text == '#';
        // A README may quote a few events.
        if (ftrace_line_parse(text, &(struct ftrace_line){0}))
            found = is_page || has_header || ++events > others;
        else
            others += !is_remark;
    }
    free(lines);
    return found;
}

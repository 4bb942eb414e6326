#include "daemon/platform/ftrace/ftrace_format.h"

#include <event-parse.h>

#include "common/base/io.h"
#include "common/base/memory.h"

enum {
    MAX_FORMAT_SIZE = 16 << 10
};

static struct ftrace_field describe(const struct tep_format_field *field)
{
    if (!field)
        return (struct ftrace_field){0};
    return (struct ftrace_field){field->offset, field->size, true, field->flags & TEP_FIELD_IS_DYNAMIC};
}

static bool parse(const char *text, const char *const names[FTRACE_MAX_FIELDS], struct ftrace_format *format)
{
    struct tep_handle *parser = must_allocate(tep_alloc());
    struct tep_event *event = NULL;
    // An event whose print format is beyond the library still has its fields.
    tep_parse_format(parser, &event, text, strlen(text), "perfd");
    bool parsed = event;
    if (parsed) {
        *format = (struct ftrace_format){.id = event->id, .names_idle_state = strstr(text, "\"I\"")};
        for (size_t i = 0; names && i < FTRACE_MAX_FIELDS && names[i]; i++)
            format->fields[i] = describe(tep_find_any_field(event, names[i]));
    }
    tep_free(parser);
    return parsed;
}

bool ftrace_format_load(const char *folder, enum tracepoint tracepoint,
                        const char *const names[FTRACE_MAX_FIELDS], struct ftrace_format *format,
                        struct error *error)
{
    const char *below = tracepoint_facts[tracepoint].folder;
    char text[MAX_FORMAT_SIZE];
    if (!io_read_text(text, sizeof text, "%s/%s/format", folder, below))
        return FAIL_ERRNO(error, "cannot read %s/%s/format", folder, below);
    return parse(text, names, format) ||
           FAIL(error, ERROR_UNSUPPORTED, "%s/%s/format is not a tracepoint's format", folder, below);
}

size_t ftrace_text(const struct ftrace_record *record, struct ftrace_field field, char *text, size_t size)
{
    // One of no size takes the rest of the record.
    size_t start = field.offset, length = field.present && field.size == 0 ? record->size : field.size;
    if (field.is_elsewhere) {
        uint32_t location = ftrace_number(record, field);
        start = location & UINT16_MAX;
        length = location >> 16;
    }
    start = MIN(start, record->size);
    length = strnlen((const char *)record->bytes + start, MIN(MIN(length, record->size - start), size - 1));
    memcpy(text, record->bytes + start, length);
    text[length] = '\0';
    return length;
}

bool ftrace_page_layout_load(const char *folder, struct ftrace_page_layout *layout, struct error *error)
{
    char text[1024];
    if (!io_read_text(text, sizeof text, "%s/events/header_page", folder))
        return FAIL_ERRNO(error, "cannot read %s/events/header_page", folder);
    struct tep_handle *parser = must_allocate(tep_alloc());
    tep_parse_header_page(parser, text, strlen(text), sizeof(long));
    *layout = (struct ftrace_page_layout){tep_get_sub_buffer_size(parser), tep_get_header_page_size(parser)};
    tep_free(parser);
    return (layout->size > 0 && (layout->word_size == 4 || layout->word_size == 8)) ||
           FAIL(error, ERROR_UNSUPPORTED, "%s/events/header_page is not the layout of a page", folder);
}

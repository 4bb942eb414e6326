// The layout of a tracepoint's records. It differs between kernels, so it is parsed once, at run time, and
// what is kept is a plain offset and size for each field.
#pragma once

#include <string.h>

#include "daemon/platform/ftrace/ftrace.h"

enum {
    FTRACE_MAX_FIELDS = 8
};

struct ftrace_field {
    uint16_t offset, size;
    bool present;
    bool is_elsewhere; // it holds the offset and the size of its data
};

struct ftrace_format {
    uint16_t id;
    // Linux 4.14 renumbered the states that sched_switch reports, and named one of them I.
    bool names_idle_state;
    struct ftrace_field fields[FTRACE_MAX_FIELDS];
};

struct ftrace_record {
    uint64_t time_ns;
    const uint8_t *bytes; // not aligned
    uint32_t size, cpu;
};

// `folder` is a buffer's. `names` are the fields wanted, in order, up to a NULL; any may be absent.
bool ftrace_format_load(const char *folder, enum tracepoint tracepoint,
                        const char *const names[FTRACE_MAX_FIELDS], struct ftrace_format *format,
                        struct error *error);

// Without its sign; 0 if the record lacks it. Every machine that perfd is built for is little-endian.
static inline uint64_t ftrace_number(const struct ftrace_record *record, struct ftrace_field field)
{
    uint64_t number = 0;
    if (field.offset + field.size > record->size)
        return 0;
    if (field.size == sizeof(uint32_t))
        memcpy(&number, record->bytes + field.offset, sizeof(uint32_t));
    else if (field.size <= sizeof number)
        memcpy(&number, record->bytes + field.offset, field.size);
    return number;
}

// Copies as much of a text as fits, and returns its length.
size_t ftrace_text(const struct ftrace_record *record, struct ftrace_field field, char *text, size_t size);

struct ftrace_page_layout {
    size_t size;
    size_t word_size; // the kernel's, which a 32-bit perfd may not share
};

bool ftrace_page_layout_load(const char *folder, struct ftrace_page_layout *layout, struct error *error);

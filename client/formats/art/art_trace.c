#include "client/formats/art/art_trace.h"

#include "client/text/units.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#define SUMMARY_START "*version\n"
#define MAGIC "SLOW"

enum {
    STREAMING = 0xf0, // is added to the version
    LAST_FIXED_VERSION = 3,
    LAST_VERSION = 5,
};

static char *copy_text(struct bytes text)
{
    return xstrndup(text.next ? (const char *)text.next : "", text.left);
}

// Up to the separator, which it also takes, or else all.
static struct bytes take_until(struct bytes *text, char separator)
{
    const uint8_t *end = text->left ? memchr(text->next, separator, text->left) : NULL;
    struct bytes part = bytes_take(text, end ? (size_t)(end - text->next) : text->left);
    bytes_take(text, end != NULL);
    return part;
}

static bool starts_with(struct bytes bytes, const char *text)
{
    return bytes.left >= strlen(text) && memcmp(bytes.next, text, strlen(text)) == 0;
}

static uint64_t parse_number(struct bytes digits, int base)
{
    char text[24] = "";
    bytes_read(&digits, text, MIN(digits.left, sizeof text - 1));
    return strtoull(text, NULL, base);
}

uint32_t art_trace_method(struct art_trace *trace, uint64_t id)
{
    uint32_t place = id_table_intern(&trace->method_places, id, trace->methods.count);
    if (place == trace->methods.count)
        VEC_PUSH(&trace->methods, (struct art_method){.id = id});
    return place;
}

void art_trace_name_method(struct art_trace *trace, uint64_t id, struct bytes fields)
{
    fields = take_until(&fields, '\n');
    char *class = copy_text(take_until(&fields, '\t')), *name = copy_text(take_until(&fields, '\t'));
    // As Dalvik wrote a package.
    for (char *slash = class; (slash = strchr(slash, '/'));)
        *slash = '.';
    take_until(&fields, '\t');
    trace->is_of_messages |= strcmp(class, "EventQueue") == 0 && starts_with(fields, "Looper");
    uint32_t place = art_trace_method(trace, id);
    free(trace->methods.items[place].name);
    trace->methods.items[place].name = xasprintf("%s.%s", class, name);
    free(class);
    free(name);
}

void art_trace_read_method_line(struct art_trace *trace, struct bytes line)
{
    uint64_t id = parse_number(take_until(&line, '\t'), 16);
    art_trace_name_method(trace, id, line);
}

static struct art_thread *thread_of(struct art_trace *trace, uint32_t id)
{
    uint32_t place = id_table_intern(&trace->thread_places, id, trace->threads.count);
    if (place == trace->threads.count)
        VEC_PUSH(&trace->threads, (struct art_thread){.id = id});
    trace->passes_limit |= trace->threads.count > ART_MAX_THREADS;
    return &trace->threads.items[place];
}

void art_trace_name_thread(struct art_trace *trace, uint32_t id, struct bytes name)
{
    if (trace->passes_limit)
        return;
    struct art_thread *thread = thread_of(trace, id);
    free(thread->name);
    thread->name = text_repair_utf8(copy_text(name));
}

bool art_trace_add(struct art_trace *trace, uint32_t thread, struct art_record record)
{
    struct art_thread *owner = thread_of(trace, thread);
    VEC_PUSH(&owner->records, record);
    trace->passes_limit |= ++trace->record_count > ART_MAX_RECORDS;
    return !trace->passes_limit;
}

static void read_setting(struct art_trace *trace, struct bytes line)
{
    struct bytes value = line;
    take_until(&value, '=');
    uint64_t number = parse_number(value, 10);
    trace->overflowed |= starts_with(line, "data-file-overflow=true");
    trace->omits_methods |= starts_with(line, "is_precise_trace=false");
    trace->summary_says_cpu |= starts_with(line, "clock=thread-cpu");
    if (starts_with(line, "elapsed-time-usec=")) {
        trace->summary_says_us = true;
        trace->elapsed_ns = MIN(number, ART_MAX_NS / NS_PER_US) * NS_PER_US;
    } else if (starts_with(line, "elapsed-time-nsec=")) {
        trace->elapsed_ns = MIN(number, ART_MAX_NS);
    } else if (starts_with(line, "num-method-calls=")) {
        trace->stated_records = number;
    } else if (starts_with(line, "pid=")) {
        trace->pid = number <= INT32_MAX ? number : 0;
    }
}

void art_trace_read_summary(struct art_trace *trace, struct bytes *text)
{
    struct bytes section = {0};
    while (text->left && !trace->has_summary) {
        struct bytes line = take_until(text, '\n');
        // Java's UTF-8 has neither byte.
        trace->has_damaged_names |=
            line.left && (memchr(line.next, 0, line.left) || memchr(line.next, 0xff, line.left));
        if (starts_with(line, "*")) {
            section = line;
            trace->has_summary = starts_with(line, "*end");
        } else if (starts_with(section, "*version")) {
            read_setting(trace, line);
        } else if (!line.left || !memchr(line.next, '\t', line.left)) {
            continue; // the rest of a name with a line break in it
        } else if (starts_with(section, "*threads")) {
            uint32_t id = parse_number(take_until(&line, '\t'), 10);
            art_trace_name_thread(trace, id, line);
        } else if (starts_with(section, "*methods")) {
            art_trace_read_method_line(trace, line);
        }
    }
}

bool art_trace_recognises(const char *head, size_t size)
{
    struct bytes bytes = {(const uint8_t *)head, size};
    // The version's high byte tells it from a text.
    return starts_with(bytes, SUMMARY_START) || (starts_with(bytes, MAGIC) && size > 5 && !head[5]);
}

bool art_trace_read(struct art_trace *trace, struct bytes file, const char *name, struct error *error)
{
    if (starts_with(file, SUMMARY_START))
        art_trace_read_summary(trace, &file);
    if (file.left < ART_HEADER_BYTES || !starts_with(file, MAGIC))
        return FAIL(error, ERROR_BAD_RECORDING,
                    "%s is an ART method trace that is cut short or damaged before its first record", name);
    bytes_take(&file, strlen(MAGIC));
    unsigned version = art_number(&file, 2);
    bool is_streaming = (version & STREAMING) == STREAMING;
    version -= is_streaming ? STREAMING : 0;
    if (!version || version > LAST_VERSION)
        return FAIL(error, ERROR_BAD_RECORDING,
                    "%s is an ART method trace of version %u, and perfctl reads 1 to %d", name, version,
                    LAST_VERSION);
    if (version > LAST_FIXED_VERSION)
        art_read_compact(trace, file, version);
    else if (is_streaming || trace->has_summary)
        art_read_fixed(trace, file, version, is_streaming);
    else
        return FAIL(error, ERROR_BAD_RECORDING,
                    "%s is only the records of an ART method trace; put its .key file in front of it", name);
    if (trace->passes_limit)
        return FAIL(error, ERROR_LIMIT, "%s has more than %s records or %s threads, which is the limit", name,
                    format_count(ART_MAX_RECORDS).text, format_count(ART_MAX_THREADS).text);
    trace->is_cut |= !trace->has_summary || trace->record_count < trace->stated_records;
    return trace->record_count ||
           FAIL(error, ERROR_BAD_RECORDING, "%s is an ART method trace %s", name,
                trace->is_cut ? "that is cut short, damaged or of an unknown layout before its first record"
                : trace->overflowed ? "whose buffer was too small for any record; give it a larger one"
                                    : "with no records: no Java method ran while it was taken");
}

void art_trace_free(struct art_trace *trace)
{
    VEC_EACH (thread, &trace->threads) {
        free(thread->name);
        VEC_FREE(&thread->records);
    }
    VEC_EACH (method, &trace->methods)
        free(method->name);
    VEC_FREE(&trace->threads);
    VEC_FREE(&trace->methods);
    id_table_free(&trace->thread_places);
    id_table_free(&trace->method_places);
}

#include "common/perfetto/callstacks.h"

#include <stdio.h>
#include <string.h>

#include "common/base/text.h"
#include "common/perfetto/decoder_parts.h"

enum {
    STRING_BYTES = 2,

    CALLSTACK_FRAME = 2,

    FRAME_FUNCTION = 2,
    FRAME_MAPPING = 3,
    FRAME_ADDRESS = 4,
    FRAME_SOURCE = 5,
    FRAME_LINE = 6,

    MAPPING_BUILD_ID = 2,
    MAPPING_BIAS = 6,
    MAPPING_PATH_PART = 7,

    MODULE_PATH = 1,
    MODULE_BUILD_ID = 2,
    MODULE_ADDRESS = 3,
    ADDRESS_VALUE = 1,
    ADDRESS_LINE = 2,
    LINE_FUNCTION = 1,
    LINE_SOURCE = 2,
    LINE_NUMBER = 3,

    RENAMINGS_PACKAGE = 1,
    RENAMINGS_CLASS = 3,
    RENAMED = 1,
    ORIGINAL = 2,
    CLASS_METHOD = 4,
    METHOD_FIRST_LINE = 3,
    METHOD_LAST_LINE = 4,
};

static const char *interned_text(const struct perfetto_sequence *sequence, uint32_t field, uint64_t iid)
{
    const struct perfetto_interned *entry = perfetto_interned(sequence, field, iid);
    return entry ? entry->text : "";
}

bool perfetto_list_frames(const struct perfetto_sequence *sequence, const struct perfetto_interned *callstack,
                          perfetto_frame_list *frames)
{
    frames->count = 0;
    WIRE_EACH (field, callstack->message) {
        for (uint64_t iid; field.number == CALLSTACK_FRAME && wire_next_number(&field, &iid);) {
            struct perfetto_interned *frame = perfetto_interned(sequence, INTERNED_FRAMES, iid);
            if (!frame)
                return false;
            VEC_PUSH(frames, frame);
        }
    }
    return true;
}

struct perfetto_frame perfetto_read_frame(const struct perfetto_sequence *sequence,
                                          const struct perfetto_interned *frame)
{
    struct wire_field fields[FRAME_LINE + 1];
    WIRE_SPLIT(frame->message, fields);
    return (struct perfetto_frame){
        interned_text(sequence, INTERNED_FUNCTIONS, fields[FRAME_FUNCTION].value),
        interned_text(sequence, INTERNED_SOURCES, fields[FRAME_SOURCE].value), fields[FRAME_LINE].value,
        fields[FRAME_ADDRESS].value,
        perfetto_interned(sequence, INTERNED_MAPPINGS, fields[FRAME_MAPPING].value)};
}

bool perfetto_frame_is_error(const struct perfetto_sequence *sequence, const struct perfetto_interned *entry)
{
    struct perfetto_frame frame = perfetto_read_frame(sequence, entry);
    return !frame.address && text_starts_with(frame.function, "ERROR ");
}

#define LIBRARY(kind, path) ((struct perfetto_library){PERFD__LIBRARY_KIND__LIBRARY_KIND_##kind, path})

struct perfetto_library perfetto_library_of(const struct perfetto_mapping *mapping,
                                            struct perfetto_frame frame)
{
    const char *path = mapping->path;
    if (strcmp(path, "/kernel") == 0 || text_starts_with(path, "[kernel"))
        return LIBRARY(KERNEL, "[kernel]");
    if (strstr(path, "jit-cache") || strstr(path, "jit-code-cache") || strstr(path, "jit-zygote-cache"))
        return LIBRARY(ART_JIT, strstr(path, "zygote") ? "[JIT zygote cache]" : "[JIT app cache]");
    if (text_starts_with(path, "[anon:dalvik-") && (strstr(path, ".dex") || strstr(path, "DEX")))
        return LIBRARY(DEX, path);
    if (strcmp(path, "[unknown]") == 0 || (!*path && !*frame.function))
        return LIBRARY(UNMAPPED, "[unknown]");
    return *path == '/' || strcmp(path, "[vdso]") == 0 ? LIBRARY(ELF, path)
                                                       : LIBRARY(JIT, *path ? path : "[anon]");
}

void perfetto_read_mapping(const struct perfetto_sequence *sequence, const struct perfetto_interned *entry,
                           struct perfetto_mapping *mapping)
{
    const struct perfetto_interned *build_id =
        perfetto_interned(sequence, INTERNED_BUILD_IDS, wire_find(entry->message, MAPPING_BUILD_ID).value);
    mapping->build_id = build_id ? wire_find(build_id->message, STRING_BYTES).bytes : (struct bytes){0};
    mapping->bias = wire_find(entry->message, MAPPING_BIAS).value;
    *mapping->path = '\0';
    size_t length = 0;
    WIRE_EACH (field, entry->message) {
        for (uint64_t iid; field.number == MAPPING_PATH_PART && length < sizeof mapping->path &&
                           wire_next_number(&field, &iid);) {
            const char *part = interned_text(sequence, INTERNED_PATH_PARTS, iid);
            bool is_bare = !length && (!*part || *part == '[' || *part == '/');
            length += snprintf(mapping->path + length, sizeof mapping->path - length, "%s%s",
                               is_bare ? "" : "/", part);
        }
    }
}

static void read_address(const struct perfetto_listener *listener, struct perfetto_symbol symbol,
                         struct bytes message)
{
    char function[PERFETTO_MAX_TEXT_BYTES], source[PERFETTO_MAX_TEXT_BYTES];
    symbol.address = wire_find(message, ADDRESS_VALUE).value;
    symbol.is_first = true;
    WIRE_EACH (field, message) {
        struct wire_field line[LINE_NUMBER + 1];
        if (field.number != ADDRESS_LINE || !WIRE_SPLIT(field.bytes, line))
            continue;
        symbol.function = wire_text(line[LINE_FUNCTION].bytes, function, sizeof function);
        symbol.source = wire_text(line[LINE_SOURCE].bytes, source, sizeof source);
        symbol.line = line[LINE_NUMBER].value;
        listener->symbol(listener->context, &symbol);
        symbol.is_first = false;
    }
}

void perfetto_read_module_symbols(const struct perfetto_packet *packet)
{
    char path[PERFETTO_MAX_TEXT_BYTES];
    struct perfetto_symbol symbol = {
        .path = wire_text(wire_find(packet->body, MODULE_PATH).bytes, path, sizeof path),
        .build_id = wire_find(packet->body, MODULE_BUILD_ID).bytes};
    WIRE_EACH (field, packet->body)
        if (field.number == MODULE_ADDRESS && packet->decoder->listener.symbol)
            read_address(&packet->decoder->listener, symbol, field.bytes);
}

static void read_renaming(const struct perfetto_listener *listener, const char *package, struct bytes message,
                          bool is_class)
{
    char original[PERFETTO_MAX_TEXT_BYTES], renamed[PERFETTO_MAX_TEXT_BYTES];
    struct wire_field fields[METHOD_LAST_LINE + 1];
    WIRE_SPLIT(message, fields);
    listener->renaming(listener->context,
                       &(struct perfetto_renaming){
                           package, is_class, wire_text(fields[ORIGINAL].bytes, original, sizeof original),
                           wire_text(fields[RENAMED].bytes, renamed, sizeof renamed),
                           fields[METHOD_FIRST_LINE].value, fields[METHOD_LAST_LINE].value});
}

void perfetto_read_renamings(const struct perfetto_packet *packet)
{
    const struct perfetto_listener *listener = &packet->decoder->listener;
    const char *package = WIRE_TEXT(wire_find(packet->body, RENAMINGS_PACKAGE).bytes, 256);
    WIRE_EACH (class, packet->body) {
        if (class.number != RENAMINGS_CLASS || !listener->renaming)
            continue;
        read_renaming(listener, package, class.bytes, true);
        WIRE_EACH (member, class.bytes)
            if (member.number == CLASS_METHOD)
                read_renaming(listener, package, member.bytes, false);
    }
}

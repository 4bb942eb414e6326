#include "common/perf_data/code.h"

#include "common/base/message.h"
#include "common/base/text.h"
#include "common/perf_data/file_feature.pb-c.h"
#include "common/symbols/kernel_symbols.h"

static uint64_t hash_of(const char *path, struct bytes build_id)
{
    uint64_t hash = 0xcbf29ce484222325U;
    for (; *path; path++)
        hash = (hash ^ (uint8_t)*path) * 0x100000001b3U;
    return hash ^ bytes_u64(&build_id);
}

static struct perf_code *intern(struct perf_codes *codes, const char *path, uint64_t hash)
{
    struct perf_code *code;
    for (; (code = (struct perf_code *)map_get(&codes->by_hash, hash)); hash++)
        if (strcmp(code->path, path) == 0)
            return code;

    code = NEW(struct perf_code);
    code->label = code->path = xstrdup(path);
    code->number = codes->list.count;
    if (strcmp(path, KERNEL_MAPPING_NAME) == 0) {
        code->kind = PERFD__LIBRARY_KIND__LIBRARY_KIND_KERNEL;
        code->label = "[kernel]";
    }
    VEC_PUSH(&codes->list, code);
    map_put(&codes->by_hash, hash, (uintptr_t)code);
    return code;
}

struct perf_code *perf_codes_get(struct perf_codes *codes, const char *path)
{
    if (text_starts_with(path, KERNEL_MAPPING_NAME))
        path = KERNEL_MAPPING_NAME;
    return intern(codes, path, hash_of(path, (struct bytes){0}));
}

static void set_build_id(struct perf_code *code, struct bytes id)
{
    static const uint8_t none[PERF_DATA_BUILD_ID_SIZE];
    if (id.next && id.left <= sizeof none && memcmp(id.next, none, id.left) != 0)
        memcpy(code->build_id, id.next, code->build_id_size = id.left);
}

struct perf_code *perf_codes_get_build(struct perf_codes *codes, const char *path, struct bytes build_id)
{
    struct perf_code *code = text_starts_with(path, KERNEL_MAPPING_NAME)
                                 ? perf_codes_get(codes, path)
                                 : intern(codes, path, hash_of(path, build_id));
    set_build_id(code, build_id);
    return code;
}

bool perf_codes_read_build_ids(struct perf_codes *codes, struct bytes feature)
{
    while (feature.left) {
        struct perf_data_record_header header = {0};
        bytes_read(&feature, &header, sizeof header);
        struct bytes entry = bytes_take(&feature, (uint64_t)header.size - sizeof header);
        bytes_u32(&entry); // a pid
        struct bytes id = bytes_take(&entry, PERF_DATA_BUILD_ID_SIZE);
        uint8_t size = bytes_u32(&entry);
        const char *path = bytes_string(&entry);
        if (!entry.next)
            return false;
        set_build_id(perf_codes_get(codes, path),
                     header.misc & MISC_BUILD_ID_SIZE ? bytes_take(&id, size) : id);
    }
    return true;
}

static struct perf_code *list_file(struct perf_codes *codes, const char *path, uint32_t type,
                                   uint64_t first_address)
{
    struct perf_code *code = perf_codes_get(codes, path);
    code->listed = true;
    code->type = MIN(type, FILE_TYPE_UNKNOWN);
    code->first_address = first_address;
    code->first_offset = UNKNOWN_OFFSET;
    if (type == FILE_TYPE_DEX)
        code->kind = PERFD__LIBRARY_KIND__LIBRARY_KIND_DEX;
    else if (type == FILE_TYPE_SYMBOL_MAP)
        code->kind = PERFD__LIBRARY_KIND__LIBRARY_KIND_JIT;
    return code;
}

static void add_symbol(struct perf_code *code, uint64_t address, uint32_t size, const char *name)
{
    VEC_PUSH(&code->symbols.symbols, (struct symbol){.address = address, .size = size, .name = name});
}

static bool read_plain_file(struct perf_codes *codes, struct bytes entry)
{
    const char *path = bytes_string(&entry);
    uint32_t type = bytes_u32(&entry);
    struct perf_code *code = list_file(codes, path, type, bytes_u64(&entry));
    for (uint32_t count = bytes_u32(&entry); count > 0; count--) {
        uint64_t address = bytes_u64(&entry);
        uint32_t size = bytes_u32(&entry);
        const char *name = bytes_string(&entry);
        if (!entry.next)
            return false;
        add_symbol(code, address, size, name);
    }
    if ((type == FILE_TYPE_ELF || type == FILE_TYPE_MODULE) && entry.left)
        code->first_offset = bytes_u64(&entry);
    return entry.next;
}

static bool read_protobuf_file(struct perf_codes *codes, struct bytes entry)
{
    Simpleperf__File *file = simpleperf__file__unpack(NULL, entry.left, entry.next);
    if (!file)
        return false;
    VEC_PUSH(&codes->messages, file);
    struct perf_code *code = list_file(codes, file->path, file->type, file->first_address);
    if (file->elf || file->module)
        code->first_offset = (file->elf ? file->elf : file->module)->offset;
    for (size_t i = 0; i < file->n_symbols; i++)
        add_symbol(code, file->symbols[i]->address, file->symbols[i]->size, file->symbols[i]->name);
    return true;
}

bool perf_codes_read_files(struct perf_codes *codes, struct bytes feature, bool as_protobuf)
{
    while (feature.left) {
        struct bytes entry = bytes_counted(&feature);
        if (!entry.next || !(as_protobuf ? read_protobuf_file : read_plain_file)(codes, entry))
            return false;
    }
    return true;
}

void perf_codes_read_kernel_symbols(struct perf_codes *codes, struct bytes text)
{
    if (!text.next)
        return;
    struct perf_code *kernel = perf_codes_get(codes, KERNEL_MAPPING_NAME);
    char *copy = xstrndup((const char *)text.next, text.left), *rest;
    VEC_PUSH(&codes->texts, copy);
    for (char *line = strtok_r(copy, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        uint64_t address = strtoull(line, &line, 16);
        if (!address || strlen(line) <= 3 || !strchr("TtWw", line[1]))
            continue;
        line[strcspn(line, "\t")] = '\0';
        VEC_PUSH(&kernel->symbols.symbols,
                 (struct symbol){
                     .address = address, .size = MAX_KERNEL_FUNCTION, .open_ended = true, .name = line + 3});
        kernel->listed = true;
    }
}

void perf_codes_free(struct perf_codes *codes)
{
    VEC_EACH (code, &codes->list) {
        symbol_table_free(&(*code)->symbols);
        free((*code)->path);
        free(*code);
    }
    VEC_FREE(&codes->list);
    map_free(&codes->by_hash);
    FREE_MESSAGES(&codes->messages);
    string_list_free(&codes->texts);
}

size_t perf_code_build_id_size(const struct perf_code *code)
{
    size_t size = code->build_id_size;
    while (size > 8 && memcmp(code->build_id + size - 4, (uint8_t[4]){0}, 4) == 0)
        size -= 4;
    return size;
}

uint64_t perf_code_bias(const struct perf_code *code)
{
    bool known = code->listed && code->type == FILE_TYPE_ELF && code->first_offset != UNKNOWN_OFFSET;
    return known ? code->first_address - code->first_offset : 0;
}

uint64_t perf_mapping_address(const struct perf_mapping *mapping, uint64_t address)
{
    const struct perf_code *code = mapping->code;
    bool knows_offset = code->first_offset != UNKNOWN_OFFSET;
    if (code->listed && code->type == FILE_TYPE_MODULE)
        return address - mapping->start - (knows_offset ? code->first_offset : 0) + code->first_address;
    if (!code->listed || code->type != FILE_TYPE_ELF || code->kind != PERFD__LIBRARY_KIND__LIBRARY_KIND_ELF)
        return perf_mapping_offset(mapping, address);
    return address - mapping->start + (knows_offset ? mapping->offset - code->first_offset : 0) +
           code->first_address;
}

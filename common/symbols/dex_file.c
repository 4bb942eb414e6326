#include "common/symbols/dex_file.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
    MAX_COPY_SIZE = 128 << 20,
    MAX_NAME_PART = 2000,
    STANDARD_HEADER_SIZE = 0x70,
    STANDARD_CODE_HEADER_SIZE = 16,
    COMPACT_CODE_HEADER_SIZE = 4,
    COMPACT_COUNT_SHIFT = 5,
    COMPACT_HAS_LONG_COUNT = 1 << 4,
    CLASS_DEF_SIZE = 32,
    CLASS_DATA_FIELD = 24,
};

struct section {
    uint32_t count, offset;
};

struct header {
    char magic[8];
    uint32_t checksum;
    uint8_t signature[20];
    uint32_t file_size, header_size, endian_tag;
    struct section link;
    uint32_t map_offset;
    struct section strings, types, prototypes, fields, methods, classes, data;
    union {
        struct {
            uint32_t size, header_offset;
        } container;
        struct {
            uint32_t features, debug_info[3], owned_start, owned_end;
        } compact;
    };
};

struct method_id {
    uint16_t class, prototype;
    uint32_t name;
};

struct method {
    uint64_t offset;
    uint32_t size, id;
};

struct dex_file {
    const uint8_t *bytes;
    size_t size;
    uint8_t *copy, *mapping; // that `bytes` is, if it is owned
    struct header header;
    // What the offsets of tables, and those of data, count from.
    uint64_t tables, data;
    VEC(struct method) methods; // by offset
    char name[2 * MAX_NAME_PART + 16];
};

static bool is_compact(const struct header *header)
{
    return memcmp(header->magic, "cdex001", sizeof header->magic) == 0;
}

static bool is_container(const struct header *header)
{
    return !is_compact(header) && memcmp(header->magic + 4, "041", 3) >= 0;
}

static bool is_dex(const struct header *header)
{
    return (is_compact(header) || memcmp(header->magic, "dex\n0", 5) == 0) &&
           header->endian_tag == 0x12345678;
}

bool dex_locate(const struct memory_reader *memory, uint64_t address, struct dex_place *place)
{
    struct header header;
    if (!memory_read(memory, address, &header, sizeof header) || !is_dex(&header))
        return false;
    uint64_t end = address + header.file_size;
    *place = (struct dex_place){address, address, end, address, end, {0}};
    memcpy(place->identity, &header, sizeof place->identity);
    if (is_compact(&header)) {
        uint64_t data = address + header.data.offset;
        place->end = MAX(end, data + header.data.count);
        place->code_start = data + header.compact.owned_start;
        place->code_end = data + header.compact.owned_end;
    } else if (is_container(&header)) {
        place->start = address - header.container.header_offset;
        place->end = place->start + header.container.size;
    }
    return place->start <= address && place->code_start <= place->code_end && place->code_end <= place->end;
}

static bool read_at(const struct dex_file *dex, uint64_t offset, void *value, size_t size)
{
    if (offset > dex->size || size > dex->size - offset)
        return false;
    memcpy(value, dex->bytes + offset, size);
    return true;
}

static bool read_row(const struct dex_file *dex, struct section table, uint32_t index, void *row, size_t size)
{
    return index < table.count &&
           read_at(dex, dex->tables + table.offset + (uint64_t)index * size, row, size);
}

// Reads `count` numbers in LEB128, and moves `offset` past them.
static bool read_numbers(const struct dex_file *dex, uint64_t *offset, uint32_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint8_t byte = 0x80;
        numbers[i] = 0;
        for (unsigned shift = 0; byte & 0x80; shift += 7) {
            if (shift > 28 || !read_at(dex, (*offset)++, &byte, 1))
                return false;
            numbers[i] |= (uint32_t)(byte & 0x7f) << shift;
        }
    }
    return true;
}

// Compact dex has 11 bits for the number of code units, and puts a larger one before the item.
static bool read_compact_count(const struct dex_file *dex, uint64_t item, uint32_t *units)
{
    uint16_t count_and_flags, more[2] = {0};
    if (!read_at(dex, item + 2, &count_and_flags, sizeof count_and_flags) ||
        (count_and_flags & COMPACT_HAS_LONG_COUNT && !read_at(dex, item - sizeof more, more, sizeof more)))
        return false;
    *units = (count_and_flags >> COMPACT_COUNT_SHIFT) + ((uint32_t)more[0] << 16) + more[1];
    return true;
}

static bool add_method(struct dex_file *dex, uint32_t id, uint32_t code_offset)
{
    bool compact = is_compact(&dex->header);
    uint64_t item = dex->data + code_offset;
    uint64_t start = item + (compact ? COMPACT_CODE_HEADER_SIZE : STANDARD_CODE_HEADER_SIZE);
    uint32_t units;
    if (!(compact ? read_compact_count(dex, item, &units)
                  : read_at(dex, start - sizeof units, &units, sizeof units)) ||
        units > MIN(dex->size - start, UINT32_MAX) / 2 || id >= dex->header.methods.count)
        return false;
    VEC_PUSH(&dex->methods, (struct method){start, 2 * units, id});
    return true;
}

// No member is defined twice, so `members_left` bounds the work that a file can ask for.
static bool add_class(struct dex_file *dex, uint64_t offset, uint64_t *members_left)
{
    // Static and instance fields, then direct and virtual methods.
    uint32_t counts[4];
    if (!read_numbers(dex, &offset, counts, COUNT_OF(counts)))
        return false;
    for (size_t list = 0; list < COUNT_OF(counts); list++) {
        if (counts[list] > *members_left)
            return false;
        *members_left -= counts[list];
        for (uint32_t i = 0, id = 0; i < counts[list]; i++) {
            // The distance from the last id, flags, and for a method its code.
            uint32_t member[3] = {0};
            if (!read_numbers(dex, &offset, member, list < 2 ? 2 : 3))
                return false;
            id += member[0];
            if (member[2] && !add_method(dex, id, member[2]))
                return false;
        }
    }
    return true;
}

static int compare_methods(const void *left, const void *right)
{
    const struct method *a = left, *b = right;
    return a->offset != b->offset ? COMPARE(a->offset, b->offset) : COMPARE(a->id, b->id);
}

// Returns what is wrong, or NULL.
static const char *read_header(struct dex_file *dex, size_t header_offset)
{
    struct header *header = &dex->header;
    if (!read_at(dex, header_offset, header, STANDARD_HEADER_SIZE) || !is_dex(header))
        return "its header is not valid";
    read_at(dex, header_offset, header, sizeof *header);
    if (header->file_size > dex->size - header_offset)
        return "it is cut short";
    if (is_container(header) && header->container.header_offset > header_offset)
        return "it begins before its container";
    dex->tables = header_offset - (is_container(header) ? header->container.header_offset : 0);
    dex->data = dex->tables + (is_compact(header) ? header->data.offset : 0);
    return NULL;
}

// The same.
static const char *read_methods(struct dex_file *dex)
{
    const struct header *header = &dex->header;
    uint64_t members_left = MIN((uint64_t)header->fields.count + header->methods.count, dex->size / 8);
    for (uint32_t i = 0; i < header->classes.count; i++) {
        uint32_t class[CLASS_DEF_SIZE / sizeof(uint32_t)];
        if (!read_row(dex, header->classes, i, class, sizeof class))
            return "its classes are not inside the file";
        uint32_t class_data = class[CLASS_DATA_FIELD / sizeof(uint32_t)];
        if (class_data && !add_class(dex, dex->data + class_data, &members_left))
            return "a class's methods cannot be read";
    }
    VEC_SORT(&dex->methods, compare_methods);
    for (size_t i = 1; i < dex->methods.count; i++) {
        const struct method *before = &dex->methods.items[i - 1], *method = before + 1;
        if (before->offset != method->offset && before->offset + before->size > method->offset)
            return "two methods overlap";
    }
    return NULL;
}

struct dex_file *dex_file_open(const uint8_t *bytes, size_t size, size_t header_offset, const char *name,
                               struct error *error)
{
    struct dex_file *dex = NEW_WITH(struct dex_file, .bytes = bytes, .size = size);
    const char *fault = read_header(dex, header_offset);
    fault = fault ? fault : read_methods(dex);
    if (!fault)
        return dex;
    error_set(error, ERROR_INVALID, "%s is a malformed dex file: %s", name, fault);
    dex_file_close(dex);
    return NULL;
}

struct dex_file *dex_file_open_strings(const uint8_t *bytes, size_t size)
{
    struct dex_file *dex = NEW_WITH(struct dex_file, .bytes = bytes, .size = size);
    if (!read_header(dex, 0))
        return dex;
    dex_file_close(dex);
    return NULL;
}

struct dex_file *dex_file_map(int fd, uint64_t header_offset, const char *name, struct error *error)
{
    struct stat status;
    uint8_t *mapping =
        fstat(fd, &status) < 0 ? MAP_FAILED : mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (mapping == MAP_FAILED) {
        error_set_errno(error, "cannot map %s", name);
        return NULL;
    }
    struct dex_file *dex = dex_file_open(mapping, status.st_size, header_offset, name, error);
    if (dex)
        dex->mapping = mapping;
    else
        munmap(mapping, status.st_size);
    return dex;
}

struct dex_file *dex_file_copy(const struct memory_reader *memory, const struct dex_place *place,
                               const char *name, struct error *error)
{
    if (place->end - place->start > MAX_COPY_SIZE) {
        error_set(error, ERROR_LIMIT, "%s is a dex file of more than %d MiB", name, MAX_COPY_SIZE >> 20);
        return NULL;
    }
    size_t size = place->end - place->start;
    uint8_t *copy = xmalloc(size + 1);
    struct dex_file *dex = NULL;
    if (memory_read(memory, place->start, copy, size))
        dex = dex_file_open(copy, size, place->header - place->start, name, error);
    else
        error_set(error, ERROR_IO, "%s could not be read from its process's memory", name);
    if (dex)
        dex->copy = copy;
    else
        free(copy);
    return dex;
}

bool dex_file_is_at(const struct dex_file *dex, const struct dex_place *place)
{
    return memcmp(&dex->header, place->identity, sizeof place->identity) == 0;
}

static bool locate_string(const struct dex_file *dex, uint32_t index, uint64_t *offset)
{
    uint32_t position, length;
    if (!read_row(dex, dex->header.strings, index, &position, sizeof position))
        return false;
    *offset = dex->data + position;
    return read_numbers(dex, offset, &length, 1);
}

// NULL if the file does not hold it.
static const char *string_of(const struct dex_file *dex, uint32_t index)
{
    uint64_t offset;
    if (!locate_string(dex, index, &offset) ||
        !memchr(dex->bytes + offset, '\0', MIN(dex->size - offset, MAX_NAME_PART)))
        return NULL;
    return (const char *)dex->bytes + offset;
}

// The strings are sorted, so only a few pages of the file are read.
const char *dex_file_string_with(const struct dex_file *dex, const char *prefix, uint32_t skipped)
{
    size_t length = strlen(prefix);
    uint32_t low = 0;
    for (uint32_t high = dex->header.strings.count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        uint64_t offset;
        if (!locate_string(dex, middle, &offset))
            return NULL;
        if (strncmp((const char *)dex->bytes + offset, prefix, MIN(length, dex->size - offset)) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    const char *text = skipped < dex->header.strings.count - low ? string_of(dex, low + skipped) : NULL;
    return text && strncmp(text, prefix, length) == 0 ? text : NULL;
}

// Names the methods from `first` to `last`, which have the same code, by what they have in common.
static bool write_name(struct dex_file *dex, const struct method *first, const struct method *last)
{
    struct method_id id, other;
    uint32_t descriptor;
    if (!read_row(dex, dex->header.methods, first->id, &id, sizeof id) ||
        !read_row(dex, dex->header.types, id.class, &descriptor, sizeof descriptor))
        return false;
    const char *class = string_of(dex, descriptor), *method = string_of(dex, id.name);
    int length = class ? (int)strnlen(class, MAX_NAME_PART) : 0;
    if (!method || length < 3 || class[0] != 'L' || class[length - 1] != ';')
        return false;

    bool same_class = true, same_name = true;
    for (const struct method *sharer = first + 1; sharer <= last; sharer++) {
        if (!read_row(dex, dex->header.methods, sharer->id, &other, sizeof other))
            return false;
        same_class &= other.class == id.class;
        same_name &= other.name == id.name;
    }
    snprintf(dex->name, sizeof dex->name, "%s%.*s.%.*s", same_class && same_name ? "" : "[DEDUPED] ",
             same_class ? length - 2 : 1, same_class ? class + 1 : "?", MAX_NAME_PART,
             same_name ? method : "?");
    for (char *slash = dex->name; (slash = strchr(slash, '/'));)
        *slash = '.';
    return true;
}

struct symbol dex_file_find(struct dex_file *dex, uint64_t offset)
{
    const struct method *methods = dex->methods.items;
    size_t after = 0;
    for (size_t count = dex->methods.count; count > 0; count /= 2) {
        if (methods[after + count / 2].offset <= offset) {
            after += count / 2 + 1;
            count--;
        }
    }
    if (after == 0 || offset - methods[after - 1].offset >= methods[after - 1].size)
        return (struct symbol){.address = offset, .name = ""};

    const struct method *last = &methods[after - 1], *first = last;
    while (first > methods && first[-1].offset == last->offset)
        first--;
    return (struct symbol){
        .address = last->offset, .size = last->size, .name = write_name(dex, first, last) ? dex->name : ""};
}

void dex_file_close(struct dex_file *dex)
{
    if (!dex)
        return;
    VEC_FREE(&dex->methods);
    if (dex->mapping)
        munmap(dex->mapping, dex->size);
    free(dex->copy);
    free(dex);
}

// A method has its class, which has its dex cache, which has its dex file. That has the names.
#include "common/symbols/art_method.h"

#include <string.h>

#include "common/base/text.h"

enum {
    DEX_CACHE_IN_CLASS = 16,
    DEX_FILE_IN_CACHE = 16,
    // Words of a DexFile, after its table of virtual functions.
    FILE_HEADER_WORD = 1,
    FILE_DATA_WORD = 3,
    MAX_STRING = 1024,
    BLOCK_SIZE = 256,
};

// Java's references have 32 bits on every machine.
struct art_method {
    uint32_t class, flags, code, index;
};

struct dex_header {
    char magic[8];
    uint32_t unused[12];
    struct {
        uint32_t count, offset;
    } strings, types, prototypes, fields, methods;
};

struct dex {
    const struct memory_reader *memory;
    uint64_t start, data; // they differ in a compact dex file
    struct dex_header header;
};

static bool find_dex(const struct art_descriptor *process, uint64_t class, struct dex *dex)
{
    const struct memory_reader *memory = process->memory;
    size_t word = art_word_size(process);
    uint32_t cache;
    uint64_t file;
    *dex = (struct dex){.memory = memory};
    if (!memory_read(memory, class + DEX_CACHE_IN_CLASS, &cache, sizeof cache) ||
        !memory_read(memory, (uint64_t)cache + DEX_FILE_IN_CACHE, &file, sizeof file) ||
        !memory_read(memory, memory_untagged(file) + FILE_HEADER_WORD * word, &dex->start, word) ||
        !memory_read(memory, memory_untagged(file) + FILE_DATA_WORD * word, &dex->data, word))
        return false;
    dex->start = memory_untagged(dex->start);
    dex->data = memory_untagged(dex->data);
    return memory_read(memory, dex->start, &dex->header, sizeof dex->header) &&
           (memcmp(dex->header.magic, "dex\n", 4) == 0 || memcmp(dex->header.magic, "cdex", 4) == 0);
}

static bool read_row(const struct dex *dex, uint64_t table, uint64_t index, void *row, size_t size)
{
    return memory_read(dex->memory, dex->start + table + index * size, row, size);
}

// Returns the text, which follows its length in `room`. No read goes past the page in which it ends.
static char *read_string(const struct dex *dex, uint32_t index, char room[MAX_STRING])
{
    uint32_t offset;
    if (index >= dex->header.strings.count ||
        !read_row(dex, dex->header.strings.offset, index, &offset, sizeof offset))
        return NULL;
    for (size_t size = 0; size + BLOCK_SIZE <= MAX_STRING;) {
        uint64_t address = dex->data + offset + size;
        size_t more = BLOCK_SIZE - address % BLOCK_SIZE;
        if (!memory_read(dex->memory, address, room + size, more))
            return NULL;
        size += more;
        size_t start = room[0] & 0x80 ? 2 : 1;
        if (size > start && memchr(room + start, '\0', size - start))
            return room + start;
    }
    return NULL;
}

static char *name_in(const struct dex *dex, uint32_t index)
{
    struct {
        uint16_t class, prototype;
        uint32_t name;
    } id;
    uint32_t descriptor;
    if (index >= dex->header.methods.count ||
        !read_row(dex, dex->header.methods.offset, index, &id, sizeof id) ||
        !read_row(dex, dex->header.types.offset, id.class, &descriptor, sizeof descriptor))
        return NULL;
    char class_room[MAX_STRING], name_room[MAX_STRING];
    char *class = read_string(dex, descriptor, class_room), *name = read_string(dex, id.name, name_room);
    if (!class || !name || class[0] != 'L' || !text_ends_with(class, ";"))
        return NULL;
    for (char *letter = class; *letter; letter++)
        if (*letter == '/' || *letter == ';')
            *letter = '.';
    return xasprintf("%s%s", class + 1, name);
}

// An unloaded class leaves its methods' addresses to others.
struct known_method {
    uint32_t class, index;
    char name[];
};

char *art_method_name(struct art_method_names *known, const struct art_descriptor *process, uint64_t method)
{
    struct art_method before, after;
    if (!memory_read(process->memory, method, &before, sizeof before))
        return NULL;
    struct known_method *last = (struct known_method *)map_get(&known->by_address, method);
    if (last && last->class == before.class && last->index == before.index)
        return xstrdup(last->name);

    struct dex dex;
    // The collector may move the class meanwhile.
    bool found = find_dex(process, before.class, &dex) &&
                 memory_read(process->memory, method, &after, sizeof after) && after.class == before.class;
    char *name = found ? name_in(&dex, before.index) : NULL;
    if (!name)
        return NULL;
    free(last);
    last = xmalloc(sizeof *last + strlen(name) + 1);
    *last = (struct known_method){before.class, before.index};
    memcpy(last->name, name, strlen(name) + 1);
    map_put(&known->by_address, method, (uintptr_t)last);
    return name;
}

void art_method_names_free(struct art_method_names *known)
{
    map_free_with_values(&known->by_address);
}

#include "common/symbols/jit_map.h"

#include <ctype.h>
#include <string.h>
#include <zlib.h>

#include "common/base/io.h"
#include "common/base/map.h"
#include "common/base/text.h"

enum {
    BUCKET_SHIFT = 12,
    MAX_LINE = 4096,
    MAX_CODE_SIZE = 64 << 20,
    MAX_FILE_SIZE = 256 << 20,
    MAX_LINKS = 4 << 20,
    TAIL_SIZE = 512,
};

// Each 4 KiB of addresses has a list of the symbols that touch it, newest first.
struct link {
    uint32_t symbol;
    uint32_t next; // counted from 1
};

struct jit_map {
    VEC(struct symbol) symbols;
    VEC(struct link) links;
    struct map buckets;
    off_t read_offset;
    uint32_t tail_checksum; // of the bytes just before that
    bool full;
};

struct jit_map *jit_map_new(void)
{
    return NEW(struct jit_map);
}

static const struct symbol *find_overlap(const struct jit_map *map, uint64_t bucket, uint64_t start,
                                         uint64_t end)
{
    for (uint32_t i = map_get(&map->buckets, bucket); i; i = map->links.items[i - 1].next) {
        const struct symbol *symbol = &map->symbols.items[map->links.items[i - 1].symbol];
        if (symbol->address < end && start < symbol->address + symbol->size)
            return symbol;
    }
    return NULL;
}

static bool read_hex_field(char **cursor, uint64_t *value)
{
    char *start = *cursor + strspn(*cursor, " \t");
    *value = strtoull(start, cursor, 16);
    return isxdigit((unsigned char)*start) && isblank((unsigned char)**cursor);
}

// Returns whether the line replaced earlier code.
static bool add_line(struct jit_map *map, char *line)
{
    line += text_after_byte_order_mark(line) - line;
    uint64_t start, size;
    if (!read_hex_field(&line, &start) || !read_hex_field(&line, &size) || size == 0 ||
        size > MAX_CODE_SIZE || start + size < start)
        return false;
    line += strspn(line, " \t");
    size_t length = strlen(line);
    while (length > 0 && isspace((unsigned char)line[length - 1]))
        length--;

    bool replaced = false;
    for (uint64_t bucket = start >> BUCKET_SHIFT; bucket <= (start + size - 1) >> BUCKET_SHIFT; bucket++) {
        replaced = replaced || find_overlap(map, bucket, start, start + size);
        VEC_PUSH(&map->links, (struct link){map->symbols.count, map_get(&map->buckets, bucket)});
        map_put(&map->buckets, bucket, map->links.count);
    }
    VEC_PUSH(&map->symbols, (struct symbol){.address = start, .size = size, .name = xstrndup(line, length)});
    return replaced;
}

// Keeps the start of a line that is too long. Returns the bytes consumed.
static size_t read_line(FILE *file, char line[MAX_LINE], bool *ended)
{
    size_t length = 0;
    int byte = 0;
    while (length < MAX_FILE_SIZE && (byte = getc_unlocked(file)) != EOF && byte != '\n') {
        line[MIN(length, MAX_LINE - 1)] = (char)byte;
        length++;
    }
    line[MIN(length, MAX_LINE - 1)] = '\0';
    *ended = byte == '\n';
    return length + *ended;
}

static void forget_lines(struct jit_map *map)
{
    VEC_EACH (symbol, &map->symbols)
        free((char *)symbol->name);
    VEC_FREE(&map->symbols);
    VEC_FREE(&map->links);
    map_free(&map->buckets);
    *map = (struct jit_map){0};
}

static uint32_t checksum_tail(const struct jit_map *map, FILE *file)
{
    uint8_t tail[TAIL_SIZE] = {0};
    size_t size = MIN(map->read_offset, TAIL_SIZE);
    io_read_at(fileno(file), tail, size, map->read_offset - size);
    return crc32(0, tail, size);
}

bool jit_map_update(struct jit_map *map, FILE *file, bool last_chance)
{
    // Some runtimes write the whole file again each time that they are asked for it.
    bool replaced = checksum_tail(map, file) != map->tail_checksum, ended;
    if (replaced)
        forget_lines(map);
    // Or seeking could be served from what was buffered last time.
    fflush(file);
    if (map->full || fseeko(file, map->read_offset, SEEK_SET) < 0)
        return replaced;
    char line[MAX_LINE];
    for (size_t size; !map->full && (size = read_line(file, line, &ended));) {
        if (!ended && !last_chance && size < MAX_FILE_SIZE)
            break;
        replaced |= add_line(map, line);
        map->read_offset += size;
        map->full = map->read_offset >= MAX_FILE_SIZE || map->links.count >= MAX_LINKS;
    }
    map->tail_checksum = checksum_tail(map, file);
    return replaced;
}

bool jit_map_is_full(const struct jit_map *map)
{
    return map->full;
}

const struct symbol *jit_map_find(const struct jit_map *map, uint64_t address)
{
    // The lines that were not read may have replaced any of those that were.
    return map->full ? NULL : find_overlap(map, address >> BUCKET_SHIFT, address, address + 1);
}

void jit_map_free(struct jit_map *map)
{
    if (map)
        forget_lines(map);
    free(map);
}

#include "common/symbols/jit_map.h"

#include <ctype.h>
#include <string.h>
#include <zlib.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/text.h"
#include "common/symbols/jit_lines.h"

enum {
    MAX_LINE = 4096,
    MAX_CODE_SIZE = 1 << JIT_CODE_SIZE_BITS,
    MAX_FILE_SIZE = 256 << 20,
    MAX_LINKS = 4 << 20,
    TAIL_SIZE = 512,
};

// A line that stays unfinished for this long is waiting in the runtime's buffer.
#define BUFFERED_NS (20 * NS_PER_MS)

struct jit_map *jit_map_new(void)
{
    return NEW(struct jit_map);
}

static struct jit_line *find_overlap(const struct jit_map *map, uint64_t bucket, uint64_t start, uint64_t end)
{
    for (uint32_t i = map_get(&map->buckets, bucket); i; i = map->links.items[i - 1].next) {
        struct jit_line *line = &map->lines.items[map->links.items[i - 1].line];
        if (line->address < end && start < line->address + line->size)
            return line;
    }
    return NULL;
}

static bool read_hex_field(char **cursor, uint64_t *value)
{
    char *start = *cursor + strspn(*cursor, " \t");
    *value = strtoull(start, cursor, 16);
    return isxdigit((unsigned char)*start) && isblank((unsigned char)**cursor);
}

// Sets the line's address, size and name, which points into `text`.
static bool parse_line(char *text, struct jit_line *line)
{
    text += text_after_byte_order_mark(text) - text;
    uint64_t size;
    if (!read_hex_field(&text, &line->address) || !read_hex_field(&text, &size) || size == 0 ||
        size > MAX_CODE_SIZE || line->address + size < line->address)
        return false;
    line->size = size;
    line->name = text + strspn(text, " \t");
    for (size_t length = strlen(line->name); length > 0 && isspace((unsigned char)line->name[length - 1]);)
        line->name[--length] = '\0';
    return true;
}

// Returns false if it only repeats a line that still holds.
static bool add_line(struct jit_map *map, struct jit_line line)
{
    uint64_t end = line.address + line.size;
    uint64_t first = line.address >> JIT_BUCKET_SHIFT, last = (end - 1) >> JIT_BUCKET_SHIFT;
    struct jit_line *newest = NULL;
    for (uint64_t bucket = first; bucket <= last; bucket++) {
        struct jit_line *other = find_overlap(map, bucket, line.address, end);
        newest = other && (!newest || other > newest) ? other : newest;
    }
    line.first_edition = line.last_edition = map->edition = MAX(map->edition, 1);
    if (newest && newest->last_edition < map->edition && newest->address == line.address &&
        newest->size == line.size && strcmp(newest->name, line.name) == 0) {
        newest->last_edition = map->edition;
        return false;
    }

    if (newest)
        map_free(&map->current_lines);
    for (uint64_t bucket = first; bucket <= last; bucket++) {
        VEC_PUSH(&map->links, (struct jit_link){map->lines.count, map_get(&map->buckets, bucket)});
        map_put(&map->buckets, bucket, map->links.count);
    }
    line.name = xstrdup(line.name);
    VEC_PUSH(&map->lines, line);
    map->lags |= line.was_held_back;
    return true;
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

static uint32_t checksum_tail(const struct jit_map *map, FILE *file)
{
    uint8_t tail[TAIL_SIZE] = {0};
    size_t size = MIN(map->read_offset, TAIL_SIZE);
    io_read_at(fileno(file), tail, size, map->read_offset - size);
    return crc32(0, tail, size);
}

static void read_lines(struct jit_map *map, FILE *file, struct jit_reading reading)
{
    // A file that is written again lists what is there by then, as OpenJDK's does.
    bool held_back =
        map->edition > 1 || (map->unfinished_ns && reading.earliest_ns > map->unfinished_ns + BUFFERED_NS);
    uint32_t version = map->version + 1;
    char text[MAX_LINE];
    bool ended;
    for (size_t size;
         !map->full && map->read_offset < reading.size && (size = read_line(file, text, &ended));) {
        off_t end = map->read_offset + size;
        if ((!ended || end > reading.size) && !reading.last_chance && size < MAX_FILE_SIZE)
            break;
        struct jit_line line = {.earliest_ns =
                                    MAX(reading.earliest_ns, end == reading.size ? reading.last_line_ns : 0),
                                .latest_ns = reading.latest_ns,
                                .version = version,
                                .was_held_back = held_back};
        if (parse_line(text, &line) && add_line(map, line))
            map->kept_bytes += size;
        map->version = version;
        map->read_offset = end;
        map->unfinished_ns = 0;
        map->full = MAX((uint64_t)end, map->kept_bytes) >= MAX_FILE_SIZE || map->links.count >= MAX_LINKS;
    }
    if (map->read_offset < reading.size && !map->unfinished_ns)
        map->unfinished_ns = reading.latest_ns;
}

void jit_map_update(struct jit_map *map, FILE *file, struct jit_reading reading)
{
    if (map->full)
        return;
    if (checksum_tail(map, file) != map->tail_checksum) {
        map->read_offset = 0;
        map->edition += map->edition > 0;
        map->rewritten_ns = reading.earliest_ns;
    }
    // Or seeking could be served from what was buffered last time.
    fflush(file);
    if (fseeko(file, map->read_offset, SEEK_SET) == 0)
        read_lines(map, file, reading);
    map->tail_checksum = checksum_tail(map, file);
}

bool jit_map_is_full(const struct jit_map *map)
{
    return map->full;
}

bool jit_map_lags(const struct jit_map *map)
{
    return map->lags;
}

uint32_t jit_map_version(const struct jit_map *map)
{
    return map->version;
}

void jit_map_free(struct jit_map *map)
{
    if (!map)
        return;
    VEC_EACH (line, &map->lines)
        free(line->name);
    VEC_FREE(&map->lines);
    VEC_FREE(&map->links);
    map_free(&map->buckets);
    map_free(&map->current_lines);
    free(map);
}

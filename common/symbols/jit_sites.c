#include <string.h>

#include "common/symbols/jit_lines.h"

// A site's top bits. With a line, the rest is its number and the offset in its code. Without, the rest is the
// file's edition and the address.
enum site_kind {
    BEFORE_ANY_LINE,
    AFTER_LINE_WENT, // the file had been written again without it
    AROUND_WRITING,  // the line may or may not have been written yet
    IN_LINE,
};

enum {
    KIND_SHIFT = 62,
    EDITION_SHIFT = 56,
    LAST_EDITION = (1 << (KIND_SHIFT - EDITION_SHIFT)) - 1,
    MAX_CURRENT_LINES = 1 << 18,
};

#define LOW_BITS(value, count) ((value) & ((UINT64_C(1) << (count)) - 1))

// Goes through the lines that cover an address, newest first.
struct cursor {
    const struct jit_map *map;
    uint64_t address;
    uint32_t link;
};

static struct cursor lines_at(const struct jit_map *map, uint64_t address)
{
    // The lines that were not read may have replaced any of those that were.
    return (struct cursor){map, address, map->full ? 0 : map_get(&map->buckets, address >> JIT_BUCKET_SHIFT)};
}

static struct jit_line *next_line(struct cursor *cursor)
{
    while (cursor->link) {
        struct jit_link link = cursor->map->links.items[cursor->link - 1];
        struct jit_line *line = &cursor->map->lines.items[link.line];
        cursor->link = link.next;
        if (cursor->address - line->address < line->size)
            return line;
    }
    return NULL;
}

static jit_site site_of(const struct jit_map *map, enum site_kind kind, const struct jit_line *line,
                        uint64_t address)
{
    return (uint64_t)kind << KIND_SHIFT | (uint64_t)(line - map->lines.items) << JIT_CODE_SIZE_BITS |
           (address - line->address);
}

static struct jit_line *line_of(const struct jit_map *map, jit_site site)
{
    return site >> KIND_SHIFT == BEFORE_ANY_LINE
               ? NULL
               : &map->lines.items[LOW_BITS(site, KIND_SHIFT) >> JIT_CODE_SIZE_BITS];
}

// A page whose other code keeps changing has a long list, which a lasting function's samples must not walk.
static const struct jit_line *newest_line(struct jit_map *map, uint64_t address)
{
    size_t number = map_get(&map->current_lines, address);
    if (number && !map->full)
        return &map->lines.items[number - 1];
    struct cursor cursor = lines_at(map, address);
    const struct jit_line *line = next_line(&cursor);
    if (map->current_lines.count == MAX_CURRENT_LINES)
        map_free(&map->current_lines);
    if (line)
        map_put(&map->current_lines, address, line - map->lines.items + 1);
    return line;
}

jit_site jit_map_site(struct jit_map *map, uint64_t address, uint64_t time_ns)
{
    const struct jit_line *line = newest_line(map, address);
    if (line && line->earliest_ns > time_ns)
        for (struct cursor cursor = lines_at(map, address); line && line->earliest_ns > time_ns;)
            line = next_line(&cursor);
    if (!line) {
        uint64_t edition = map->edition && time_ns < map->rewritten_ns ? map->edition - 1 : map->edition;
        return MIN(edition, LAST_EDITION) << EDITION_SHIFT | LOW_BITS(address, EDITION_SHIFT);
    }
    bool has_gone = line->last_edition < map->edition && time_ns >= map->rewritten_ns;
    return site_of(map,
                   has_gone                    ? AFTER_LINE_WENT
                   : time_ns < line->latest_ns ? AROUND_WRITING
                                               : IN_LINE,
                   line, address);
}

bool jit_site_is_undescribed(jit_site site)
{
    return site >> KIND_SHIFT <= AFTER_LINE_WENT;
}

uint64_t jit_map_address(const struct jit_map *map, jit_site site)
{
    const struct jit_line *line = line_of(map, site);
    return line ? line->address + LOW_BITS(site, JIT_CODE_SIZE_BITS) : LOW_BITS(site, EDITION_SHIFT);
}

static void add_candidate(struct jit_candidates *found, const char *name)
{
    for (size_t i = 0; i < found->count; i++)
        if (strcmp(found->names[i], name) == 0)
            return;
    if (found->count < JIT_MAX_CANDIDATES)
        found->names[found->count++] = name;
    else
        found->has_more = true;
}

// The oldest line that covers the address and came after `previous`, which may be NULL.
static struct jit_line *successor_of(const struct jit_map *map, uint64_t address,
                                     const struct jit_line *previous)
{
    struct jit_line *successor = NULL;
    struct cursor cursor = lines_at(map, address);
    for (struct jit_line *line; (line = next_line(&cursor)) && line != previous;)
        successor = line;
    return successor;
}

// Lines that arrived together say nothing of which code ran before they did.
static void add_lines_read_with(const struct jit_map *map, uint64_t address, const struct jit_line *first,
                                struct jit_candidates *found)
{
    struct cursor cursor = lines_at(map, address);
    for (const struct jit_line *line; (line = next_line(&cursor)) && line >= first;)
        if (line->version == first->version)
            add_candidate(found, line->name);
}

// The line, and each earlier one that may still have held when it was written.
static void add_predecessors(const struct jit_map *map, uint64_t address, const struct jit_line *newest,
                             struct jit_candidates *found)
{
    struct cursor cursor = lines_at(map, address);
    for (const struct jit_line *line; (line = next_line(&cursor));) {
        if (line <= newest)
            add_candidate(found, line->name);
        if (line < newest && line->latest_ns <= newest->earliest_ns)
            return;
    }
    found->may_be_older = !map->full;
}

static void name_undescribed(struct jit_map *map, jit_site site, struct jit_candidates *found)
{
    uint64_t address = jit_map_address(map, site), edition = site >> EDITION_SHIFT;
    const struct jit_line *gone = line_of(map, site);
    struct jit_line *next = successor_of(map, address, gone);
    // Code that the file's next edition lacks had been freed by then.
    if (next && (gone || edition == LAST_EDITION || next->first_edition <= edition + 1)) {
        add_lines_read_with(map, address, next, found);
        map->lags = next->ran_first = true;
    } else if (gone && gone->last_edition == map->edition) {
        add_candidate(found, gone->name);
    }
}

void jit_map_name_site(struct jit_map *map, jit_site site, struct jit_candidates *found)
{
    if (map->full)
        return;
    if (jit_site_is_undescribed(site)) {
        name_undescribed(map, site, found);
        return;
    }
    uint64_t address = jit_map_address(map, site);
    const struct jit_line *line = line_of(map, site);
    const struct jit_line *next = map->lags ? successor_of(map, address, line) : NULL;
    if (next && (next->was_held_back || line->ran_first))
        add_lines_read_with(map, address, next, found);
    if (site >> KIND_SHIFT == AROUND_WRITING)
        add_predecessors(map, address, line, found);
    else
        add_candidate(found, line->name);
}

void jit_map_name_address(const struct jit_map *map, uint64_t address, struct jit_candidates *found)
{
    struct cursor cursor = lines_at(map, address);
    for (const struct jit_line *line; !found->has_more && (line = next_line(&cursor));)
        add_candidate(found, line->name);
}

char *jit_candidates_join(const struct jit_candidates *found)
{
    char *text = xstrdup(found->has_more ? "others" : "");
    for (size_t i = 0; i < found->count; i++) {
        char *longer = xasprintf("%s%s%s", found->names[i], *text ? " or " : "", text);
        free(text);
        text = longer;
    }
    return text;
}

#include "daemon/recorder/code/address_space.h"

#include <string.h>

// The first mapping that ends after the address.
static size_t first_after(const struct address_space *space, uint64_t address)
{
    size_t low = 0;
    for (size_t high = space->mappings.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (space->mappings.items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct mapping part_of(struct mapping mapping, uint64_t start, uint64_t end)
{
    return (struct mapping){start, end, mapping.offset + (start - mapping.start),
                            mapping.module ? module_hold(mapping.module) : NULL};
}

void address_space_map(struct address_space *space, struct mapping mapping)
{
    if (mapping.start >= mapping.end)
        return;
    if (module_is_art(mapping.module))
        space->art_start = mapping.start;
    struct mapping *all = VEC_RESERVE(&space->mappings, 2);
    size_t first = first_after(space, mapping.start), last = first;
    while (last < space->mappings.count && all[last].start < mapping.end)
        last++;

    struct mapping pieces[3];
    size_t count = 0;
    if (first < last && all[first].start < mapping.start)
        pieces[count++] = part_of(all[first], all[first].start, mapping.start);
    pieces[count++] = part_of(mapping, mapping.start, mapping.end);
    if (first < last && all[last - 1].end > mapping.end)
        pieces[count++] = part_of(all[last - 1], mapping.end, all[last - 1].end);

    for (size_t i = first; i < last; i++)
        module_release(all[i].module);
    memmove(all + first + count, all + last, (space->mappings.count - last) * sizeof *all);
    memcpy(all + first, pieces, count * sizeof *all);
    space->mappings.count += count - (last - first);
}

static bool holds(const struct address_space *space, size_t index, uint64_t address)
{
    return index < space->mappings.count && address >= space->mappings.items[index].start &&
           address < space->mappings.items[index].end;
}

const struct mapping *address_space_find(struct address_space *space, uint64_t address)
{
    // A caller is usually in the same file.
    if (!holds(space, space->last_found, address))
        space->last_found = first_after(space, address);
    return holds(space, space->last_found, address) ? &space->mappings.items[space->last_found] : NULL;
}

bool address_space_has_generated_code(const struct address_space *space)
{
    VEC_EACH (mapping, &space->mappings)
        if (module_is_generated(mapping->module))
            return true;
    return false;
}

void address_space_copy(struct address_space *space, const struct address_space *source)
{
    address_space_clear(space);
    space->art_start = source->art_start;
    VEC_EACH (mapping, &source->mappings)
        VEC_PUSH(&space->mappings, part_of(*mapping, mapping->start, mapping->end));
}

void address_space_clear(struct address_space *space)
{
    VEC_EACH (mapping, &space->mappings)
        module_release(mapping->module);
    VEC_FREE(&space->mappings);
    space->art_start = 0;
}

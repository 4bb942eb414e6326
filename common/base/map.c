#include "common/base/map.h"

#include "common/base/memory.h"

static void grow(struct map *map)
{
    struct map old = *map;
    map->capacity = MAX(old.capacity * 2, 16);
    map->slots = xcalloc(map->capacity, sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].value)
            *map_probe(map, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

void map_put(struct map *map, uint64_t key, uintptr_t value)
{
    if ((map->count + 1) * 3 > map->capacity * 2)
        grow(map);
    struct map_slot *slot = map_probe(map, key);
    map->count += !slot->value;
    *slot = (struct map_slot){key, value};
}

void map_remove(struct map *map, uint64_t key)
{
    if (!map_get(map, key))
        return;
    // Entries that probed past the hole move back into it, so no tombstone is needed.
    size_t mask = map->capacity - 1;
    size_t hole = map_probe(map, key) - map->slots;
    for (size_t i = (hole + 1) & mask; map->slots[i].value; i = (i + 1) & mask) {
        if (((i - map_home(map, map->slots[i].key)) & mask) >= ((i - hole) & mask)) {
            map->slots[hole] = map->slots[i];
            hole = i;
        }
    }
    map->slots[hole].value = 0;
    map->count--;
}

uintptr_t map_next(const struct map *map, size_t *cursor)
{
    while (*cursor < map->capacity) {
        uintptr_t value = map->slots[(*cursor)++].value;
        if (value)
            return value;
    }
    return 0;
}

void map_free(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}

void map_free_with_values(struct map *map)
{
    for (size_t i = 0; i < map->capacity; i++)
        free((void *)map->slots[i].value);
    map_free(map);
}

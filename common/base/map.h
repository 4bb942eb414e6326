// A hash table from a 64-bit key to a non-zero value: an id, or a pointer. A zeroed one is empty.
// Look-ups are inline, because unwinding and interning do several for each frame.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct map_slot {
    uint64_t key;
    uintptr_t value; // 0 in a free slot
};

struct map {
    struct map_slot *slots;
    size_t capacity; // a power of two, or 0
    size_t count;
};

static inline uint64_t map_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

static inline size_t map_home(const struct map *map, uint64_t key)
{
    return ((key ^ key >> 29) * 0x9e3779b97f4a7c15U >> 32) & (map->capacity - 1);
}

// The slot that holds `key`, or the free one where it would go. The map must have slots.
static inline struct map_slot *map_probe(const struct map *map, uint64_t key)
{
    size_t index = map_home(map, key);
    while (map->slots[index].value && map->slots[index].key != key)
        index = (index + 1) & (map->capacity - 1);
    return &map->slots[index];
}

// Returns 0 for a key that is absent.
static inline uintptr_t map_get(const struct map *map, uint64_t key)
{
    return map->capacity ? map_probe(map, key)->value : 0;
}

// Adds or replaces. `value` must not be 0.
void map_put(struct map *map, uint64_t key, uintptr_t value);

void map_remove(struct map *map, uint64_t key);

// Visits the values in no order: start `cursor` at 0, and stop at a result of 0. Do not change the map
// meanwhile.
uintptr_t map_next(const struct map *map, size_t *cursor);

// The same as a loop, for values that point to `type`. The outer loop only holds the cursor.
#define MAP_EACH(type, item, map)                                                 \
    for (size_t item##_cursor = 0, item##_once = 1; item##_once; item##_once = 0) \
        for (type * item; (item = (type *)map_next(map, &item##_cursor));)

// Leaves the map empty and usable.
void map_free(struct map *map);

// The same, after passing each value to free.
void map_free_with_values(struct map *map);

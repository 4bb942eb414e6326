#include "client/model/intern.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/hash.h"

static uint64_t seed_of(struct id_table *table)
{
    if (!table->seed)
        table->seed = hash_number(unix_ns() ^ (uintptr_t)table) | 1;
    return table->seed;
}

uint32_t id_table_intern(struct id_table *table, uint64_t key, uint32_t unused_id)
{
    key = hash_number(key ^ seed_of(table));
    uintptr_t known = map_get(&table->map, key);
    if (known)
        return known - 1;
    map_put(&table->map, key, (uintptr_t)unused_id + 1);
    return unused_id;
}

void id_table_free(struct id_table *table)
{
    map_free(&table->map);
}

uint32_t key_table_intern(struct key_table *table, const void *bytes, size_t size)
{
    // A key whose hash another key has taken tries the next number.
    for (uint64_t hash = hash_bytes(seed_of(&table->by_hash), bytes, size);; hash++) {
        uint32_t id = id_table_intern(&table->by_hash, hash, table->keys.count);
        if (id >= table->keys.count) {
            char *copy = memcpy(xcalloc(size + 1, 1), bytes, size);
            VEC_PUSH(&table->keys, (struct interned_key){copy, size});
            return id;
        }
        if (table->keys.items[id].size == size && memcmp(table->keys.items[id].bytes, bytes, size) == 0)
            return id;
    }
}

uint32_t key_table_intern_text(struct key_table *table, const char *text)
{
    return key_table_intern(table, text, strlen(text));
}

const char *key_table_text(const struct key_table *table, uint32_t id)
{
    return table->keys.items[id].bytes;
}

const char *key_table_keep(struct key_table *table, const char *text)
{
    return key_table_text(table, key_table_intern_text(table, text));
}

void key_table_free(struct key_table *table)
{
    VEC_EACH (key, &table->keys)
        free(key->bytes);
    VEC_FREE(&table->keys);
    id_table_free(&table->by_hash);
}

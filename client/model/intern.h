// Tables that give equal keys the same id. A zeroed one is empty. Keys come from files, so each table hashes
// with a seed of its own: no file can be built to collide.
#pragma once

#include "common/base/map.h"
#include "common/base/vec.h"

// Keys are 64-bit numbers, and the caller chooses the ids.
struct id_table {
    struct map map;
    uint64_t seed;
};

// Returns the id that `key` has, or gives it `unused_id` and returns that.
uint32_t id_table_intern(struct id_table *table, uint64_t key, uint32_t unused_id);

void id_table_free(struct id_table *table);

// Keys are runs of bytes, of which the table keeps copies that never move. Ids count from 0.
struct key_table {
    struct id_table by_hash;
    VEC(struct interned_key {
        char *bytes; // followed by a zero byte
        size_t size;
    })
    keys;
};

uint32_t key_table_intern(struct key_table *table, const void *bytes, size_t size);

uint32_t key_table_intern_text(struct key_table *table, const char *text);

const char *key_table_text(const struct key_table *table, uint32_t id);

// The table's copy of the text.
const char *key_table_keep(struct key_table *table, const char *text);

void key_table_free(struct key_table *table);

// A part of a key, for a text that is either interned or empty: the address of such a text tells it apart.
static inline uint64_t text_key(const char *text)
{
    return *text ? (uintptr_t)text : 0;
}

// Quick hashes for tables in memory.
#pragma once

#include <stdint.h>
#include <string.h>

// One to one, so distinct numbers stay distinct keys.
static inline uint64_t hash_number(uint64_t number)
{
    number = (number ^ number >> 32) * 0xd6e8feb86659fd93U;
    number = (number ^ number >> 32) * 0xd6e8feb86659fd93U;
    return number ^ number >> 32;
}

static inline uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size)
{
    uint64_t hash = hash_number(seed + size), word = 0;
    const char *next = bytes;
    for (; size >= sizeof word; next += sizeof word, size -= sizeof word) {
        memcpy(&word, next, sizeof word);
        hash = hash_number(hash ^ word);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | (uint8_t)*next++;
    return hash_number(hash ^ word);
}

// Numbers in as few bytes as they need, for what perfctl packs in its own memory.
#pragma once

#include <stdint.h>

// Returns the byte after it. It takes at most 10.
static inline uint8_t *put_varint(uint8_t *at, uint64_t number)
{
    for (; number > 0x7f; number >>= 7)
        *at++ = number | 0x80;
    *at = number;
    return at + 1;
}

static inline uint64_t take_varint(const uint8_t **at)
{
    uint64_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
        uint8_t byte = *(*at)++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
}

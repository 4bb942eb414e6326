// Reads a run of little-endian bytes from the front, at any alignment. Past the end it gives zeros and stays
// failed, so that a parser checks once, when it is done.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct bytes {
    const uint8_t *next; // NULL once failed
    size_t left;
};

static inline struct bytes bytes_take(struct bytes *bytes, uint64_t size)
{
    if (!bytes->next || size > bytes->left)
        return *bytes = (struct bytes){0};
    struct bytes taken = {bytes->next, size};
    bytes->next += size;
    bytes->left -= size;
    return taken;
}

static inline struct bytes bytes_take_array(struct bytes *bytes, uint64_t count, size_t item_size)
{
    return bytes_take(bytes, count > UINT32_MAX ? UINT64_MAX : count * item_size);
}

// `size` bytes from `offset` on; failed if they are not all there.
static inline struct bytes bytes_part(struct bytes bytes, uint64_t offset, uint64_t size)
{
    bytes_take(&bytes, offset);
    return bytes_take(&bytes, size);
}

// Leaves `value` alone past the end.
static inline void bytes_read(struct bytes *bytes, void *value, size_t size)
{
    const uint8_t *source = bytes_take(bytes, size).next;
    if (source)
        memcpy(value, source, size);
}

static inline uint32_t bytes_u32(struct bytes *bytes)
{
    uint32_t value = 0;
    bytes_read(bytes, &value, sizeof value);
    return value;
}

static inline uint64_t bytes_u64(struct bytes *bytes)
{
    uint64_t value = 0;
    bytes_read(bytes, &value, sizeof value);
    return value;
}

// Up to and including a terminator. Empty past the end.
static inline const char *bytes_string(struct bytes *bytes)
{
    const uint8_t *end = bytes->next ? memchr(bytes->next, 0, bytes->left) : NULL;
    const char *text =
        (const char *)bytes_take(bytes, end ? (uint64_t)(end - bytes->next) + 1 : UINT64_MAX).next;
    return text ? text : "";
}

// A 32-bit length, then that many bytes.
static inline struct bytes bytes_counted(struct bytes *bytes)
{
    uint32_t size = bytes_u32(bytes);
    return bytes_take(bytes, size);
}

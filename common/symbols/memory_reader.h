// Another process's memory, live or saved.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct memory_reader {
    // All of the bytes, or false.
    bool (*read)(void *context, uint64_t address, void *bytes, size_t size);
    void *context;
};

// Android's heap pointers carry a tag in their top byte.
static inline uint64_t memory_untagged(uint64_t pointer)
{
    return pointer & UINT64_MAX >> 8;
}

static inline bool memory_read(const struct memory_reader *memory, uint64_t address, void *bytes, size_t size)
{
    return memory->read(memory->context, address, bytes, size);
}

// Tells text from a binary file, also from one that was converted as if it were text.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Whether many of these characters, each `width` bytes with the low one first, are not found in text.
static inline bool bytes_are_binary(const uint8_t *bytes, size_t size, size_t width)
{
    size_t controls = 0;
    for (size_t i = 0; i + width <= size; i += width)
        controls +=
            bytes[i] < ' ' && !(bytes[i] >= '\t' && bytes[i] <= '\r') && (width == 1 || !bytes[i + 1]);
    return controls > size / width / 32;
}

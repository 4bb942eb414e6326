// Unpacks xz data whose size is not known, within limits, since a kilobyte of it can stand for gigabytes.
#pragma once

#include <stddef.h>

// Returns the bytes, which the caller frees. On failure returns NULL and sets `cause` to a phrase.
void *xz_unpack(const void *packed, size_t packed_size, size_t *size, const char **cause);

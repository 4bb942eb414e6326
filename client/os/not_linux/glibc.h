// What perfctl takes from glibc, and neither macOS nor Windows has. Each one's prelude includes this.
#pragma once

#include <stdlib.h>
#include <string.h>

// glibc's keeps equal items in their order. With another, ties in a report would differ between hosts.
#define qsort stable_sort
void stable_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));

// Renamed, since the newest macOS declares one of them, for itself alone.
#define memrchr find_last_byte
void *find_last_byte(const void *bytes, int byte, size_t size);
#define strchrnul find_byte_or_end
char *find_byte_or_end(const char *text, int byte);

// From libiberty.
int strverscmp(const char *a, const char *b);

// Names from targets, devices and users are data. These functions keep them so.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool text_is_utf8(const char *text);

// Replaces each byte that is not part of valid UTF-8 with '?', in place. Returns `text`.
char *text_repair_utf8(char *text);

// A copy that is safe on a terminal or in a line-based file: control characters, characters that reorder text
// and invalid bytes become \xNN. The caller frees it.
char *text_printable(const char *text);

// Adds to an allocated text, or to NULL. It reads the whole text each time, so a long list needs a stream.
__attribute__((format(printf, 2, 3))) void text_append(char **text, const char *format, ...);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

// It ends with NULL. A pattern that ends with '*' is a prefix.
typedef const char *const text_patterns[];

bool text_matches_any(const char *const *patterns, const char *text);

// Skips the mark that Windows programs put at the start of UTF-8.
const char *text_after_byte_order_mark(const char *text);

// What follows the last '/'.
const char *text_basename(const char *path);

// Reads all of `text` as a decimal number of at most `max`.
bool text_to_number(const char *text, uint64_t max, uint64_t *number);

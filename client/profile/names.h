// Functions' names as reports show them, and as users type them.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/symbols/demangle.h"

// A linker's symbol, demangled, without its version and without the suffixes of the compiler's clones. The
// caller frees it.
char *name_from_symbol(struct demangler *demangler, const char *symbol);

// Whether `typed` is `name`, or `name` without its parameters. A function template may also be typed without
// its return type, and then without its template arguments.
bool name_matches(const char *name, const char *typed);

// `prefixes` ends with NULL.
bool name_starts_with_any(const char *name, const char *const *prefixes);

// The number of characters in valid UTF-8.
size_t name_width(const char *name);

// A copy of at most `width` characters, which is 3 or more if it shortens. What is inside the innermost
// brackets goes first, and the middle last. `name` must be valid UTF-8. The caller frees the result.
char *name_shorten(const char *name, size_t width);

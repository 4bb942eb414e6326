// Functions' names as reports show them, and as users type them.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/symbols/demangle.h"

// "step [parser.c]": how a function is told from others of its name in one library. The caller frees it.
char *name_with_source(const char *symbol, const char *source);

// The length of a name without that.
size_t name_without_source(const char *name);

// A linker's symbol, demangled, without its version and without the suffixes of the compiler's clones. Its
// source stays. The caller frees it.
char *name_from_symbol(struct demangler *demangler, const char *symbol);

// Whether `typed` is `name`, or `name` without its parameters or its source. A function template may also be
// typed without its return type, and then without its template arguments.
bool name_matches(const char *name, const char *typed);

// Whether `name` is one in doubt, such as "parse or draw", and `typed` matches one of its choices.
bool name_may_match(const char *name, const char *typed);

// `prefixes` ends with NULL.
bool name_starts_with_any(const char *name, const char *const *prefixes);

// The number of characters in valid UTF-8.
size_t name_width(const char *name);

// A copy of at most `width` characters, which is 3 or more if it shortens. What is inside the innermost
// brackets goes first, and the middle last. `name` must be valid UTF-8. The caller frees the result.
char *name_shorten(const char *name, size_t width);

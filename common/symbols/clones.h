// The suffixes that compilers add to a function's symbol: for its parts and special copies, as in
// "parse.isra.0.cold", and to keep a static function's symbol unique, as in "parse.lto_priv.1".
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct symbol_stem {
    size_t length; // without any of them
    bool is_clone; // a part or a copy of the function, and not the function itself
    bool is_cold;  // its rarely run part, with no other such suffix
};

// Of the first `length` bytes.
struct symbol_stem symbol_stem_of(const char *symbol, size_t length);

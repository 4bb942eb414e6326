// What a file's DWARF says is at an address: the source line, and the functions that were inlined there.
#pragma once

#include "common/base/vec.h"
#include "common/symbols/elf_image.h"

struct source_lines;

// One function's part in an address: its own line, or that of its call to the function inlined into it.
struct source_place {
    const char *symbol; // perhaps mangled; empty if unknown
    const char *file;   // empty if unknown
    const char *folder; // that the compiler ran in, for a `file` that is relative; may be empty
    uint32_t line;
    const char *static_in; // the file that defines the function, if it is static; else NULL
    bool is_from_header;
};

typedef VEC(struct source_place) source_place_list;

// NULL if neither the file nor its debug file has DWARF. `image` must outlive the result.
struct source_lines *source_lines_open(const struct elf_image *image);

// A sentence about DWARF that is there and cannot be read, wholly or in part; or NULL.
const char *source_lines_damage(const struct source_lines *lines);

// Replaces the contents of `places`: the function that holds the address, then each that is inlined into the
// one before. Leaves it empty if nothing is known. The strings last as long as `lines`.
void source_lines_find(struct source_lines *lines, uint64_t address, source_place_list *places);

// Accepts NULL.
void source_lines_close(struct source_lines *lines);

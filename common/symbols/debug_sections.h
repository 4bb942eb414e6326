// An ELF file's DWARF, opened with libdw. Compressed sections are unpacked here: libelf knows zstd only from
// 0.189, drops without a word what it cannot unpack, and changes the image that other handles share.
#pragma once

#include <elfutils/libdw.h>

#include "common/symbols/elf_image.h"

enum debug_use {
    DEBUG_FRAMES,
    DEBUG_LINES, // and functions
};

// A zeroed one is closed.
struct debug_sections {
    Dwarf *dwarf; // NULL if there is none, or it cannot be read
    char *damage; // a sentence that says why it cannot; else NULL
    Elf *elf;
    uint8_t *unpacked;
};

// `image` must outlive the result.
struct debug_sections debug_sections_open(const struct elf_image *image, enum debug_use use);

void debug_sections_close(struct debug_sections *sections);

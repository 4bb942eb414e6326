// The names of the kernel's functions, from text in the form of /proc/kallsyms.
//
// A profile needs a few hundred of its hundred thousand lines, and the file can only be read from the start.
// So they are packed as they come, with no sorting, into blocks that a look-up scans.
#pragma once

#include "common/base/error.h"
#include "common/symbols/symbol_table.h"

enum {
    // kallsyms has no sizes. No function is this large, so code without a symbol takes no far one's name.
    MAX_KERNEL_FUNCTION = 128 << 10
};

struct kernel_symbols;

// Fails if the file cannot be read, or hides its addresses.
struct kernel_symbols *kernel_symbols_load(const char *path, struct error *error);

// Where no function covers the address, the name is empty and the start is the address itself.
struct symbol kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address);

// "[ext4]" for a function that was found in that module; empty for the kernel's own.
const char *kernel_symbols_module(const struct kernel_symbols *symbols, struct symbol function);

// Accepts NULL.
void kernel_symbols_free(struct kernel_symbols *symbols);

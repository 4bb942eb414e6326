// C++ and Rust symbols as their authors wrote them: C++ with its parameters, Rust without its hashes.
//
// A symbol of 200 bytes can stand for a name of terabytes, or keep libiberty busy for years without a byte of
// output. Such a symbol is given up on. The watchdog is the process's ITIMER_VIRTUAL, so this is for programs
// with one thread.
#pragma once

#include <stdbool.h>

enum {
    DEMANGLED_MAX = 16 << 10
};

// A zeroed one is ready.
struct demangler {
    unsigned stalls; // after a few, nothing more is tried
};

// Returns false if the symbol is not mangled, or was given up on.
bool demangle(struct demangler *demangler, const char *symbol, char name[DEMANGLED_MAX]);

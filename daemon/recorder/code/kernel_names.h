// The names of the running kernel's functions: from the kernel itself where it may be asked, and otherwise
// from /proc/kallsyms. For one thread of a process.
#pragma once

#include "common/base/error.h"
#include "common/symbols/symbol_table.h"

struct kernel_names;

struct kernel_names *kernel_names_open(struct error *error);

// Where no function covers the address, the name is empty. It lasts until the next call.
struct symbol kernel_names_find(struct kernel_names *names, uint64_t address);

// "[ext4]" if the function, which must be the one found last, is in that module; else empty.
const char *kernel_names_module(const struct kernel_names *names, struct symbol function);

// Accepts NULL.
void kernel_names_close(struct kernel_names *names);

// Asks the running kernel for the name of one address at a time. Reading /proc/kallsyms instead costs as much
// CPU time as ten thousand samples, and megabytes to keep.
//
// The question is a BPF program that formats the address with %pS. It is attached to nothing, and runs only
// when asked. That takes Linux 5.13 and CAP_BPF.
#pragma once

#include "common/symbols/symbol_table.h"

struct kernel_lookup;

// Loads the program, which a recorder must do before it gives up that right.
void kernel_lookup_prepare(void);

// The process's one, for one thread to use. NULL if the kernel cannot or may not be asked.
struct kernel_lookup *kernel_lookup_get(void);

// As kernel_symbols_find. The name lasts until the next call.
struct symbol kernel_lookup_find(struct kernel_lookup *lookup, uint64_t address);

// As kernel_symbols_module, for the function that was found last.
const char *kernel_lookup_module(const struct kernel_lookup *lookup);

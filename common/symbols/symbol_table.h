// Functions by address. Add symbols in any order, finish the table, then look addresses up.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/vec.h"

struct symbol {
    uint64_t address;
    uint32_t size;
    // The source gave no size, so `size` is only a bound, and the next symbol ends this one.
    bool open_ended : 1;
    bool global : 1;
    unsigned unit : 30; // of a local ELF symbol: its source file's place in the table, from 1; else 0
    const char *name;   // not owned
};

// A zeroed one is empty.
struct symbol_table {
    VEC(struct symbol) symbols;
};

// Sorts, and keeps the best known name of each address.
void symbol_table_finish(struct symbol_table *table);

// The symbol that covers the address, or NULL. A neighbour's name is never given instead.
const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address);

void symbol_table_free(struct symbol_table *table);

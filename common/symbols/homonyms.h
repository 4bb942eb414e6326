// Tells apart the functions of one ELF file that have the same name, as static ones of two source files do.
// It goes by their files' names, which stay the same from build to build.
#pragma once

#include "common/symbols/symbol_table.h"

// A zeroed one is ready.
struct homonyms {
    VEC(const char *) files; // the symbol table's, by a symbol's `unit` less 1
    // Chains of the table's symbols by their names' hash, counted from 1. Made when first needed.
    uint32_t *heads, *next;
};

// "parser.c", or "util.c#2" where several files have that name, or "#2" where the files have none. NULL for a
// global function, and for one whose name is its own. A function's parts and copies get what it gets.
// `symbol` is in `table`, which has been finished. The caller frees the result.
char *homonyms_source(struct homonyms *homonyms, const struct symbol_table *table,
                      const struct symbol *symbol);

void homonyms_free(struct homonyms *homonyms);

#include "common/symbols/symbol_table.h"

#include <string.h>

// Assembly code has functions with labelled parts. This many may lie between a function and an address in it.
enum {
    MAX_NESTED = 8
};

// Of aliases, the one that programmers write comes first: malloc before __libc_malloc, free before cfree.
static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    if (a->address != b->address)
        return COMPARE(a->address, b->address);
    if (a->open_ended != b->open_ended)
        return a->open_ended - b->open_ended;
    size_t a_underscores = strspn(a->name, "_"), b_underscores = strspn(b->name, "_");
    if (a_underscores != b_underscores)
        return COMPARE(a_underscores, b_underscores);
    if (a->global != b->global)
        return b->global - a->global;
    size_t a_length = strcspn(a->name, "@"), b_length = strcspn(b->name, "@");
    return a_length != b_length ? COMPARE(a_length, b_length) : strcmp(a->name, b->name);
}

void symbol_table_finish(struct symbol_table *table)
{
    VEC_SORT(&table->symbols, compare_symbols);

    struct symbol *symbols = table->symbols.items;
    size_t kept = 0;
    for (size_t i = 0; i < table->symbols.count; i++) {
        struct symbol *previous = kept ? &symbols[kept - 1] : NULL;
        if (previous && previous->address == symbols[i].address)
            continue;
        if (previous && previous->open_ended)
            previous->size = MIN(previous->size, symbols[i].address - previous->address);
        // A label inside a function is no function of its own.
        if (!previous || !symbols[i].open_ended || symbols[i].address - previous->address >= previous->size)
            symbols[kept++] = symbols[i];
    }
    table->symbols.count = kept;
}

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
    const struct symbol *symbols = table->symbols.items;
    size_t after = 0;
    for (size_t high = table->symbols.count; after < high;) {
        size_t middle = (after + high) / 2;
        if (symbols[middle].address <= address)
            after = middle + 1;
        else
            high = middle;
    }
    for (size_t back = 1; back <= MIN(after, MAX_NESTED); back++)
        if (address - symbols[after - back].address < symbols[after - back].size)
            return &symbols[after - back];
    return NULL;
}

void symbol_table_free(struct symbol_table *table)
{
    VEC_FREE(&table->symbols);
}

#include "common/symbols/symbol_table.h"

#include <string.h>

enum {
    // Assembly code has functions with labelled parts. This many may lie between a function and an address in
    // it.
    MAX_NESTED = 8,
    DIGIT_BITS = 11,
    DIGITS = 1 << DIGIT_BITS,
};

// Of aliases, the one that programmers write comes first: malloc before __libc_malloc, free before cfree.
static int compare_aliases(const struct symbol *a, const struct symbol *b)
{
    if (a->open_ended != b->open_ended)
        return a->open_ended - b->open_ended;
    // Most symbols are in both of a file's tables.
    if (a->global == b->global && strcmp(a->name, b->name) == 0)
        return 0;
    size_t a_underscores = strspn(a->name, "_"), b_underscores = strspn(b->name, "_");
    if (a_underscores != b_underscores)
        return COMPARE(a_underscores, b_underscores);
    if (a->global != b->global)
        return b->global - a->global;
    size_t a_length = strcspn(a->name, "@"), b_length = strcspn(b->name, "@");
    return a_length != b_length ? COMPARE(a_length, b_length) : strcmp(a->name, b->name);
}

static void sort_by_digit(const struct symbol *from, struct symbol *to, size_t count, int shift)
{
    size_t places[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        places[(from[i].address >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        places[digit] += places[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[places[(from[i].address >> shift) % DIGITS]++] = from[i];
}

// A radix sort, since qsort on libc's symbols alone costs as much as unwinding thousands of samples.
static void sort_by_address(struct symbol *symbols, size_t count)
{
    uint64_t differing = 0;
    for (size_t i = 1; i < count; i++)
        differing |= symbols[i].address ^ symbols[0].address;
    if (!differing)
        return;
    struct symbol *spare = xreallocarray(NULL, count, sizeof *spare), *sorted = symbols;
    for (int shift = __builtin_ctzll(differing); shift < 64 && differing >> shift; shift += DIGIT_BITS) {
        struct symbol *other = sorted == symbols ? spare : symbols;
        sort_by_digit(sorted, other, count, shift);
        sorted = other;
    }
    if (sorted != symbols)
        memcpy(symbols, sorted, count * sizeof *symbols);
    free(spare);
}

void symbol_table_finish(struct symbol_table *table)
{
    sort_by_address(table->symbols.items, table->symbols.count);

    struct symbol *symbols = table->symbols.items;
    size_t kept = 0;
    for (size_t i = 0; i < table->symbols.count; i++) {
        struct symbol *previous = kept ? &symbols[kept - 1] : NULL;
        for (; i + 1 < table->symbols.count && symbols[i + 1].address == symbols[i].address; i++)
            if (compare_aliases(&symbols[i], &symbols[i + 1]) < 0)
                symbols[i + 1] = symbols[i];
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

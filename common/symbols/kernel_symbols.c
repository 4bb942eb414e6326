#include "common/symbols/kernel_symbols.h"

#include <stdio.h>
#include <string.h>

// kallsyms has no sizes. No function is this large, so code that has no symbol does not take a far one's
// name.
enum {
    MAX_FUNCTION_SIZE = 128 << 10
};

struct kernel_symbols {
    struct symbol_table table;
    VEC(char) names;
};

// A line is "ffffffff81000000 T name", perhaps with "\t[module]" after it. Until all names are stored, a
// symbol's name is an offset into them.
static void add_line(struct kernel_symbols *symbols, const char *line)
{
    char *rest;
    uint64_t address = strtoull(line, &rest, 16);
    if (!address || rest[0] != ' ' || !rest[1] || !strchr("tTwW", rest[1]) || rest[2] != ' ')
        return;
    const char *name = rest + 3;
    size_t length = strcspn(name, "\t\n");

    VEC_PUSH(&symbols->table.symbols, (struct symbol){.address = address,
                                                      .size = MAX_FUNCTION_SIZE,
                                                      .open_ended = true,
                                                      .global = rest[1] == 'T',
                                                      .name = (const char *)symbols->names.count});
    memcpy(VEC_RESERVE(&symbols->names, length) + symbols->names.count, name, length);
    symbols->names.count += length;
    VEC_PUSH(&symbols->names, '\0');
}

struct kernel_symbols *kernel_symbols_load(const char *path, struct error *error)
{
    FILE *file = fopen(path, "re");
    if (!file) {
        error_set_errno(error, "the kernel's functions have no names: cannot read %s", path);
        return NULL;
    }
    struct kernel_symbols *symbols = NEW(struct kernel_symbols);
    char line[1024];
    while (fgets(line, sizeof line, file))
        add_line(symbols, line);
    fclose(file);

    if (symbols->table.symbols.count == 0) {
        error_set(error, ERROR_PERMISSION,
                  "the kernel's functions have no names: %s hides their addresses; run perfd as root, with "
                  "kernel.kptr_restrict below 2",
                  path);
        kernel_symbols_free(symbols);
        return NULL;
    }
    VEC_EACH (symbol, &symbols->table.symbols)
        symbol->name = symbols->names.items + (size_t)symbol->name;
    symbol_table_finish(&symbols->table);
    return symbols;
}

const struct symbol *kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address)
{
    return symbol_table_find(&symbols->table, address);
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
    if (!symbols)
        return;
    symbol_table_free(&symbols->table);
    VEC_FREE(&symbols->names);
    free(symbols);
}

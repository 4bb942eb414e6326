#include "daemon/recorder/code/given_names.h"

struct given_names *given_names_new(const struct symbol_table *symbols, const uint8_t *build_id, size_t size)
{
    struct given_names *names = NEW(struct given_names);
    VEC_EACH (symbol, &symbols->symbols) {
        struct symbol copy = *symbol;
        copy.name = xstrdup(symbol->name);
        VEC_PUSH(&names->symbols.symbols, copy);
    }
    names->build_id = size ? xmemdup(build_id, size) : NULL;
    names->build_id_size = size;
    return names;
}

void given_names_free(struct given_names *names)
{
    if (!names)
        return;
    VEC_EACH (symbol, &names->symbols.symbols)
        free((char *)symbol->name);
    symbol_table_free(&names->symbols);
    free(names->build_id);
    free(names);
}

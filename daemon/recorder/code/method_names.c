#include "daemon/recorder/code/method_names.h"

#include <pthread.h>

#define FIRST_ADDRESS (UINT64_C(1) << 48)

enum {
    MAX_NAME = 4000
};

struct method_names {
    pthread_mutex_t lock;
    struct symbol_table table; // owns the names
    uint64_t next_address;
};

struct method_names *method_names_new(void)
{
    return NEW_WITH(struct method_names, .lock = PTHREAD_MUTEX_INITIALIZER, .next_address = FIRST_ADDRESS);
}

uint64_t method_names_add(struct method_names *names, const char *name, uint32_t size)
{
    struct symbol symbol = {.address = names->next_address, .size = size, .name = xstrndup(name, MAX_NAME)};
    names->next_address += size;
    pthread_mutex_lock(&names->lock);
    VEC_PUSH(&names->table.symbols, symbol);
    pthread_mutex_unlock(&names->lock);
    return symbol.address;
}

size_t method_names_count(const struct method_names *names)
{
    return names->table.symbols.count;
}

struct symbol method_names_find(struct method_names *names, uint64_t address)
{
    pthread_mutex_lock(&names->lock);
    const struct symbol *found = symbol_table_find(&names->table, address);
    struct symbol symbol = found ? *found : (struct symbol){.address = address, .name = ""};
    pthread_mutex_unlock(&names->lock);
    return symbol;
}

void method_names_free(struct method_names *names)
{
    if (!names)
        return;
    VEC_EACH (symbol, &names->table.symbols)
        free((char *)symbol->name);
    symbol_table_free(&names->table);
    pthread_mutex_destroy(&names->lock);
    free(names);
}

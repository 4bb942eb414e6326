#include "daemon/recorder/code/method_names.h"

#include <pthread.h>

#include "common/base/map.h"

#define FIRST_ADDRESS (UINT64_C(1) << 48)

enum {
    MAX_NAME = 4000
};

struct method_names {
    pthread_mutex_t lock;
    struct symbol_table table; // owns the names
    uint64_t next_address;
    struct map at_real_address; // names that it owns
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

void method_names_put(struct method_names *names, uint64_t address, const char *name)
{
    pthread_mutex_lock(&names->lock);
    if (!map_get(&names->at_real_address, address))
        map_put(&names->at_real_address, address, (uintptr_t)xstrndup(name, MAX_NAME));
    pthread_mutex_unlock(&names->lock);
}

size_t method_names_count(const struct method_names *names)
{
    return names->table.symbols.count;
}

struct symbol method_names_find(struct method_names *names, uint64_t address)
{
    pthread_mutex_lock(&names->lock);
    const struct symbol *found = symbol_table_find(&names->table, address);
    const char *name = (const char *)map_get(&names->at_real_address, address);
    struct symbol symbol = found ? *found : (struct symbol){.address = address, .name = name ? name : ""};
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
    map_free_with_values(&names->at_real_address);
    pthread_mutex_destroy(&names->lock);
    free(names);
}

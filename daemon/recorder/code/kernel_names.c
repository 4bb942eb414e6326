#include "daemon/recorder/code/kernel_names.h"

#include "common/symbols/kernel_symbols.h"
#include "daemon/platform/android/stock_policy.h"
#include "daemon/platform/linux/kernel_lookup.h"

// It has one or the other.
struct kernel_names {
    struct kernel_lookup *lookup;
    struct kernel_symbols *symbols;
};

struct kernel_names *kernel_names_open(struct error *error)
{
    if (stock_policy_applies()) {
        error_set(error, ERROR_PERMISSION,
                  "the kernel's functions have no names: a user build hides them from shell");
        return NULL;
    }
    struct kernel_names names = {.lookup = kernel_lookup_get()};
    if (!names.lookup && !(names.symbols = kernel_symbols_load("/proc/kallsyms", error)))
        return NULL;
    return xmemdup(&names, sizeof names);
}

struct symbol kernel_names_find(struct kernel_names *names, uint64_t address)
{
    return names->lookup ? kernel_lookup_find(names->lookup, address)
                         : kernel_symbols_find(names->symbols, address);
}

const char *kernel_names_module(const struct kernel_names *names, struct symbol function)
{
    return names->lookup ? kernel_lookup_module(names->lookup)
                         : kernel_symbols_module(names->symbols, function);
}

void kernel_names_close(struct kernel_names *names)
{
    if (!names)
        return;
    kernel_symbols_free(names->symbols);
    free(names);
}

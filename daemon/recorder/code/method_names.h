// The names of the JIT-compiled methods that samples have met. An address in a process means one method after
// another, so each method is given addresses of its own, above any real one. The draining thread adds, and
// the writer's looks up.
#pragma once

#include <stddef.h>

#include "common/symbols/symbol_table.h"

struct method_names;

struct method_names *method_names_new(void);

// Returns the method's first address.
uint64_t method_names_add(struct method_names *names, const char *name, uint32_t size);

// For code that does not move, and that another profiler has named: the name of one real address.
void method_names_put(struct method_names *names, uint64_t address, const char *name);

size_t method_names_count(const struct method_names *names);

// The name is empty for an address that was not given out.
struct symbol method_names_find(struct method_names *names, uint64_t address);

// Accepts NULL.
void method_names_free(struct method_names *names);

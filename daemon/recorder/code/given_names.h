// The names and the build id of a binary that the recorder never opens, because another profiler has.
#pragma once

#include "common/symbols/symbol_table.h"

// It owns all that it points to, and never changes.
struct given_names {
    struct symbol_table symbols;
    uint8_t *build_id;
    size_t build_id_size;
    uint64_t address_bias; // as in Library
};

// `symbols` has been finished.
struct given_names *given_names_new(const struct symbol_table *symbols, const uint8_t *build_id, size_t size);

// Accepts NULL.
void given_names_free(struct given_names *names);

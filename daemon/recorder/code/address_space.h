// A process's executable mappings. A zeroed one is empty. The kernel does not report unmapping, so a mapping
// stays until another covers it; no sample can fall in one that has gone.
#pragma once

#include "daemon/recorder/code/module.h"

struct mapping {
    uint64_t start, end, offset;
    struct module *module; // NULL for generated code
};

struct address_space {
    VEC(struct mapping) mappings; // in order, and apart
    size_t last_found;
    uint64_t art_start; // of the code of libart.so, or 0
};

// Takes its own reference to the module, and cuts away whatever the mapping covers.
void address_space_map(struct address_space *space, struct mapping mapping);

// The result lasts until the space changes.
const struct mapping *address_space_find(struct address_space *space, uint64_t address);

bool address_space_has_generated_code(const struct address_space *space);

// Replaces the contents of `space`.
void address_space_copy(struct address_space *space, const struct address_space *source);

void address_space_clear(struct address_space *space);

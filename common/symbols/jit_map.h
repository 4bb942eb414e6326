// The names of generated code, from the perf map file that a runtime appends to: lines of "START SIZE name",
// in hexadecimal. Where lines overlap, the later one holds. Other lines are passed over.
#pragma once

#include <stdio.h>

#include "common/symbols/symbol_table.h"

struct jit_map;

struct jit_map *jit_map_new(void);

// Reads the lines that are new since the last call, or all of a file that was written again. Returns true if
// one of them replaced earlier code, so that names already given may no longer hold. A last line without its
// newline may still be being written, so it is read only if `last_chance` is set.
bool jit_map_update(struct jit_map *map, FILE *file, bool last_chance);

// Whether the file outgrew the limits, and was read only in part.
bool jit_map_is_full(const struct jit_map *map);

// The result lasts until the next update.
const struct symbol *jit_map_find(const struct jit_map *map, uint64_t address);

// Accepts NULL.
void jit_map_free(struct jit_map *map);

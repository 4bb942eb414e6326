// The table of functions that a Go program keeps for its own tracebacks, from Go 1.18. Stripping leaves it
// in. Unlike the program's DWARF, it says where stacks begin and where the runtime changes to another one.
#pragma once

#include "common/perf_data/bytes.h"
#include "common/symbols/elf_image.h"
#include "common/unwind/rule.h"

// All of it points into the image. A zeroed one covers no address.
struct go_table {
    uint64_t text; // the address that entries count from
    uint64_t count;
    size_t flags_offset;
    struct bytes names, values, functions;
};

// `elf` is a handle of a 64-bit image, and must outlive the result.
struct go_table go_table_load(Elf *elf);

bool go_table_function_start(const struct go_table *table, uint64_t address, uint64_t *start);

// RULE_NONE if the table does not cover the address, or has nothing to add to DWARF.
struct unwind_rule go_table_rule(const struct go_table *table, const struct elf_image *image,
                                 const struct arch *arch, uint64_t address);

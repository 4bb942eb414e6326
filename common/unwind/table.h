// One file's unwind rules, by file offset. libdw is asked once for each address; after that a rule costs one
// hash look-up. Use a table from one thread at a time.
#pragma once

#include "common/symbols/elf_image.h"
#include "common/unwind/rule.h"

struct unwind_table;

struct unwind_site {
    uint64_t bias; // makes the offset the file's own virtual address
    struct unwind_rule rule;
};

// Can be slow: tables that have no index get one here, so that no look-up has to. `image` must outlive it.
struct unwind_table *unwind_table_load(const struct elf_image *image);

// A sentence about a table that is there and cannot be read, or NULL.
const char *unwind_table_damage(const struct unwind_table *table);

// The result lasts until the next call.
const struct unwind_site *unwind_table_find(struct unwind_table *table, uint64_t file_offset);

// The start of the function around one of the file's own addresses, by .eh_frame or Go's table; otherwise
// that address itself. Accepts NULL.
uint64_t unwind_table_function_start(const struct unwind_table *table, uint64_t address);

// Whether the file has Go code. Accepts NULL.
bool unwind_table_is_go(const struct unwind_table *table);

// Rarely run addresses pile up over hours. This starts afresh once those outnumber the `in_use` that were
// needed lately, so asking for the latter again at most doubles the work. Accepts NULL.
void unwind_table_trim(struct unwind_table *table, size_t in_use);

// Accepts NULL.
void unwind_table_free(struct unwind_table *table);

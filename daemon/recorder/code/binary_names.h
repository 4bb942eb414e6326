// The names of a binary's functions, from any source but a perf map. For the writer's thread: the first
// call for a binary can take long.
#pragma once

#include "common/symbols/symbol_table.h"
#include "daemon/recorder/channel/notes.h"
#include "daemon/recorder/code/binary.h"

// Loads the names or brings them up to date; call it before each round of look-ups.
void binary_names_refresh(struct binary *binary, note_list *notes);

// A sentence that says why names or unwind tables are missing, or NULL.
const char *binary_names_problem(const struct binary *binary);

// The function around an address. Its name is empty if there is none, and lasts until the next call.
struct symbol binary_names_find(const struct binary *binary, uint64_t address);

// What tells the function from others of its name, or NULL. The caller frees it.
char *binary_names_source(const struct binary *binary, struct symbol function);

// "[ext4]" if the function that was found last is in that module of the kernel; else empty.
const char *binary_names_module(const struct binary *binary, struct symbol function);

// Accepts NULL.
void binary_names_free(struct binary_names *names);

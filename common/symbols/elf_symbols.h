// The names of an ELF file's functions: from .symtab, .dynsym, MiniDebugInfo, and its separate debug file.
#pragma once

#include "common/symbols/elf_image.h"
#include "common/symbols/symbol_table.h"

struct elf_symbols;

// The first one, or NULL.
Elf_Scn *elf_section_of_type(Elf *elf, GElf_Word type, GElf_Shdr *header);

// `image` must outlive the result. What cannot be read is left out, and elf_symbols_damage says so.
struct elf_symbols *elf_symbols_load(const struct elf_image *image);

// A sentence, or NULL.
const char *elf_symbols_damage(const struct elf_symbols *symbols);

// The function around a virtual address. Where no symbol covers it the name is empty, and the start is the
// best that is known.
struct symbol elf_symbols_find(const struct elf_symbols *symbols, uint64_t address);

// What tells a function that was found from others of its name, as homonyms.h has it; or NULL. The caller
// frees it.
char *elf_symbols_source(struct elf_symbols *symbols, struct symbol function);

// Accepts NULL.
void elf_symbols_free(struct elf_symbols *symbols);

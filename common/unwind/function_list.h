// The functions that .eh_frame describes, for a file that has no index of them, as a static program may not.
// libdw does not tell where a function starts.
#pragma once

#include "common/base/vec.h"
#include "common/symbols/elf_image.h"

typedef VEC(struct address_range) function_list;

// In order. Only the encoding that compilers really write is read.
function_list function_list_read(Elf *elf);

bool function_list_find_start(const function_list *functions, uint64_t address, uint64_t *start);

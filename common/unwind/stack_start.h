// Code at which a stack begins, although its unwind tables do not say so. A fiber's first function is never
// called: a library plants a return address that leads to its own code for ending the fiber. Such code is
// known by its exact instructions, since a wrong step can also land on an address that no call precedes.
#pragma once

#include "common/symbols/elf_image.h"
#include "common/unwind/arch.h"

bool is_fiber_end(const struct elf_image *image, const struct arch *arch, uint64_t return_address);

// Whether it is in the entry code of bionic's linker, which .ARM.exidx and older tables give a caller.
bool is_linker_start(const struct elf_image *image, const struct arch *arch, uint64_t address);

// The rules that compilers write for nearly all code, read straight from an indexed .eh_frame. libdw takes
// ten times as long, and a program that runs wide meets a new address in most samples. Anything unusual is
// left to it.
#pragma once

#include "common/symbols/elf_image.h"
#include "common/unwind/rule.h"

// Gives what rule_from_frame would. Returns false if it cannot tell, and for a function's last byte.
bool eh_frame_rule(const struct elf_image *image, const struct arch *arch, uint64_t address,
                   struct unwind_rule *rule);

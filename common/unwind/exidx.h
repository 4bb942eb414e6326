// 32-bit ARM's own unwind table, .ARM.exidx, which is all that a stripped library has. See ARM's "Exception
// Handling ABI".
#pragma once

#include "common/symbols/elf_image.h"
#include "common/unwind/rule.h"

// The rule that holds at the calls of the function around `address`, but not in its prologue and epilogue.
// `covered` is set to the code that has the same entry: linkers merge neighbours' entries that are alike.
// Code that is marked as impossible to unwind gets RULE_NONE, since linkers mark all code without a table so.
struct unwind_rule exidx_find(const struct elf_image *image, uint64_t address, struct address_range *covered);

// .ARM.exidx was made for exceptions, which pass only through calls. A sample falls anywhere, and in a
// prologue or an epilogue that table would give a wrong caller. So the instructions from there to the next
// call or return are read, to see how much of the frame exists.
#pragma once

#include "common/symbols/elf_image.h"
#include "common/unwind/rule.h"

// The rule for a thread that stopped at `address`, in ARM or Thumb code. `at_calls` and `covered` are
// exidx_find's. Even if that is RULE_NONE, code that leads straight to a return gets a rule.
struct unwind_rule arm_code_rule(const struct elf_image *image, uint64_t address,
                                 const struct unwind_rule *at_calls, struct address_range covered);

// The same for a RULE_OFFSETS rule from DWARF, in which clang describes prologues but not epilogues.
struct unwind_rule arm_code_epilogue_rule(const struct elf_image *image, uint64_t address,
                                          const struct unwind_rule *described);

// For code that no table covers, as much of glibc's: a RULE_INFERRED if the instructions from `address` lead,
// through any calls, to a return by way of the stack. Else RULE_NONE.
struct unwind_rule arm_code_inferred_rule(const struct elf_image *image, uint64_t address);

// The DWARF expressions of call-frame tables, as signal frames, call stubs and realigned stacks use them.
// The result is STEP_CALLER on success. Branches are not supported, so every expression ends.
#pragma once

#include "common/unwind/cursor.h"

// The value of an expression, such as the CFA's own, for which `cfa` is 0.
enum step_result expression_value(const struct unwind_cursor *cursor, const Dwarf_Op *ops, size_t count,
                                  uint64_t cfa, uint64_t *value);

// The value at the location that dwarf_frame_register described. Leaves `value` alone on failure.
enum step_result expression_register(const struct unwind_cursor *cursor, const Dwarf_Op *ops, size_t count,
                                     uint64_t cfa, uint64_t *value);

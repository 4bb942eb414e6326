// Which recordings a `diff` command line names.
#pragma once

#include "client/analysis/diff/study.h"
#include "client/inputs/choosing.h"

// Those that choose for one side only.
extern const struct flag side_flags[];

// The operands are "A B" or "A... vs B...". With one of `side_flags` and no "vs", all are for both sides. The
// caller frees the groups, also after a failure.
bool diff_groups_read(const struct invocation *invocation, struct recording_group groups[SIDES],
                      struct error *error);

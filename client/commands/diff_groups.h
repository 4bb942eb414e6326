// Which recordings a `diff` command line names.
#pragma once

#include "client/cli/command.h"
#include "client/diff/study.h"

// The operands are "A B" or "A... vs B...". Each is a recording, a folder of them, or a comma list of those.
// The caller frees the lists, also after a failure.
bool diff_groups_read(const struct invocation *invocation, string_list groups[SIDES], struct error *error);

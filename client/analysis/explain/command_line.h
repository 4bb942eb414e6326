// Commands for the user to paste: printable, and quoted so that a shell reads back the very same bytes.
#pragma once

#include "client/text/command.h"

// `perfctl explain FILE`. The caller frees it.
char *command_line_for_file(const char *name);

// The `explain` of this run's recording, with those of its flags that `keeps` chooses. The caller frees it.
char *command_line_for_explain(const struct invocation *invocation, bool (*keeps)(const struct flag *flag));

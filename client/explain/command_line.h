// Commands for the user to paste.
#pragma once

#include <stdio.h>

#include "client/cli/command.h"

// Writes a space and the word, so that it is printable and a shell reads back the very same bytes.
void command_line_add(FILE *out, const char *word);

// The same for a recording's name, which must not be taken for a flag.
void command_line_add_file(FILE *out, const char *name);

// The `explain` of this run's recording, with those of its flags that `keeps` chooses. The caller frees it.
char *command_line_for_explain(const struct invocation *invocation, bool (*keeps)(const struct flag *flag));

// Manual pages in roff, made from the command table.
#pragma once

#include <stdio.h>

#include "client/text/command.h"

// perfctl(1). `commands` ends with NULL.
void manual_write_overview(FILE *out, const struct command *const *commands);

// perfctl-NAME(1).
void manual_write_command(FILE *out, const struct command *command);

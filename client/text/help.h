// --help, made from the command table.
#pragma once

#include <stdio.h>

#include "client/text/command.h"

// `commands` ends with NULL.
void help_print_overview(FILE *out, const struct command *const *commands);

void help_print_command(FILE *out, const struct command *command);

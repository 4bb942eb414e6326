// Every command. Adding one is a file in this folder, a line here and a row in table.c.
#pragma once

#include "client/cli/command.h"

extern const struct command report_command, export_command;

// In the order of the help; ends with NULL.
extern const struct command *const command_table[];

#include "client/commands/commands.h"

#define ROW(name) &(name),

const struct command *const command_table[] = {COMMANDS(ROW) NULL};

#include "client/commands/commands.h"

const struct command *const command_table[] = {
    NULL,
};

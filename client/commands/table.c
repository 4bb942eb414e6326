#include "client/commands/commands.h"

const struct command *const command_table[] = {
    &report_command,
    &export_command,
    NULL,
};

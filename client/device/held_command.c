#include "client/device/held_command.h"

#include "client/device/device_command.h"

bool held_command_release(struct held_command *command, struct error *error)
{
    return command->remote ? device_command_release(command, error) : local_command_release(command, error);
}

bool held_command_has_exited(struct held_command *command)
{
    if (!command->remote)
        return local_command_has_exited(command);
    device_command_catch_up(command);
    return command->exited || command->lost;
}

// The status may come from a device, so this host's macros do not apply.
int held_command_signal(const struct held_command *command)
{
    return command->exited ? command->status & 0x7f : 0;
}

int held_command_shell_status(const struct held_command *command)
{
    if (!command->exited)
        return -1;
    return held_command_signal(command) ? 128 + held_command_signal(command) : command->status >> 8 & 0xff;
}

int held_command_fd(const struct held_command *command)
{
    return command->remote ? device_command_fd(command) : -1;
}

bool held_command_end(struct held_command *command)
{
    return command->remote ? device_command_end(command) : local_command_end(command);
}

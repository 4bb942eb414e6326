// A command that is held before its exec, until the daemon's events are on it. The daemon itself never runs a
// command.
#pragma once

#include "client/device/transport/connection.h"
#include "client/os/linux/local_command.h"

// On the machine of `connection`, through which it waits for a lost cable.
bool held_command_begin(struct held_command *command, struct connection *connection, char *const *argv,
                        enum command_streams streams, struct error *error);

// Lets it exec, and fails if that does.
bool held_command_release(struct held_command *command, struct error *error);

// Also passes on the output that has come from a device. Does not wait.
bool held_command_has_exited(struct held_command *command);

// As a shell's $?, or -1 if it has not been seen to exit.
int held_command_shell_status(const struct held_command *command);

// The signal that ended it, or 0.
int held_command_signal(const struct held_command *command);
const char *held_command_signal_name(const struct held_command *command);

// Readable when held_command_has_exited has work to do, or -1.
int held_command_fd(const struct held_command *command);

// Ends a command that is still held or running, and waits for it. Returns whether it was running.
bool held_command_end(struct held_command *command);

// Lets a command on a device run on unwatched.
void held_command_leave(struct held_command *command);

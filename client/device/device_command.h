// The host's half of a held command that a supervisor runs on a device. Once it has begun, use it through
// held_command.h.
#pragma once

#include "client/device/held_command.h"
#include "client/device/transport/connection.h"

// On the device of `connection`, through which it waits for a lost cable.
bool device_command_begin(struct held_command *command, struct connection *connection, char *const *argv,
                          enum command_streams streams, struct error *error);

bool device_command_release(struct held_command *command, struct error *error);

// Passes on the output that has arrived, and notices an exit. Does not wait.
void device_command_catch_up(struct held_command *command);

int device_command_fd(const struct held_command *command);

// Returns whether it was running.
bool device_command_end(struct held_command *command);

// Dismisses the supervisor.
void device_command_leave(struct held_command *command);

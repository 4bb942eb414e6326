// Starts the session that a command line asks for, with its command if it has one.
#pragma once

#include "client/device/held_command.h"
#include "client/device/transport/connection.h"
#include "client/text/command.h"

// The operands as an argv, or NULL if there are none.
char *const *starting_argv(const struct invocation *invocation);

// Prints the session's notes. `argv` may be NULL. The command runs only if the session is new: it is not run
// again when a request key leads to an earlier one. The result is for message_free.
Perfd__Session *starting_begin(struct connection *connection, const struct invocation *invocation,
                               Perfd__Spec *spec, char *const *argv, enum command_streams streams,
                               struct held_command *command, struct error *error);

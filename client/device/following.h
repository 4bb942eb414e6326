// Follows a running session for `record`, with progress on a terminal, and stops it when its command exits or
// the user interrupts.
#pragma once

#include "client/device/held_command.h"
#include "client/device/transport/connection.h"

struct following {
    Perfd__Session *session; // as last heard of; for message_free
    struct held_command command;
    uint64_t started_ns;
};

// Returns true once the session has ended. After a failure it can be called again on a new connection.
bool following_run(struct following *following, struct connection *connection, struct error *error);

// Waits until the command, if there is one, exits or the user interrupts.
void following_await_command(struct following *following);

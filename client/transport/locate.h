// Chooses the daemon that a command line means, and connects to it.
#pragma once

#include "client/cli/command.h"
#include "client/transport/connection.h"

// The address that --socket or PERFD_SOCKET names, or NULL.
const char *locate_named_address(const struct invocation *invocation);

// Connects to the named daemon, else this machine's. ERROR_UNREACHABLE means that there is none.
struct connection *locate_daemon(const struct invocation *invocation, struct error *error);

// `address` is a path, @name or tcp:PORT.
struct connection *locate_address(const char *address, struct error *error);

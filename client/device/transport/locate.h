// Chooses the machine that a command line means, says which, and connects to its daemon. docs/android.md has
// the rules.
#pragma once

#include "client/device/transport/connection.h"
#include "client/os/linux/private_daemon.h"
#include "client/text/command.h"

// Whether a flag or a variable names a socket or a device.
bool locate_is_named(const struct invocation *invocation);

// ERROR_UNREACHABLE means that there is no daemon.
struct connection *locate_daemon(const struct invocation *invocation, struct error *error);

// For a command that names a process in words of its own, rather than with the target flags.
struct connection *locate_daemon_of_process(const struct invocation *invocation, struct error *error);

// Where there is no daemon, installs one on a device, or starts a private one on this machine. The caller
// frees `private_daemon`, also after a failure.
struct connection *locate_or_provide_daemon(const struct invocation *invocation,
                                            struct private_daemon **private_daemon, struct error *error);

// For a command about a device: the serial of the named one, else of the only one. The caller frees it.
char *locate_device(const struct invocation *invocation, struct error *error);

// For a caller that must name the daemon also when it is dead, and start none: the serial or the address that
// locate_daemon would take. The caller frees it.
char *locate_name(const struct invocation *invocation, bool *is_serial, struct error *error);

// `address` is a path, @name or tcp:PORT. Whoever listens there is believed.
struct connection *locate_address(const char *address, struct error *error);

// The daemon of root or of this user at the default address, or at its alternative.
struct connection *locate_default(struct error *error);

// Android's init service, else that.
struct connection *locate_on_this_machine(struct error *error);

// Starts it, also again after a crash.
struct connection *locate_private_daemon(struct private_daemon *daemon, struct error *error);

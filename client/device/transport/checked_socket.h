// An abstract socket of a device, checked to be root's or shell's. An app can bind any such name and say
// anything on it, and adb does not tell whom it has connected to. So the device's perfctl, which runs through
// adb's shell where no app can answer, asks the kernel who listens: before the host connects, and again
// after. The same process both times has held the name in between.
#pragma once

#include <jansson.h>

#include "common/base/error.h"

#define CHECKED_SOCKET_VERB "check-socket"

// Returns a socket, or -1. ERROR_NOT_FOUND means that no trusted process listens there. A NULL address stands
// for the daemon that is not an init service. `service`, unless NULL, gets adb's name for it, to be freed.
int checked_socket_open(const char *serial, const char *address, char **service, struct error *error);

// adb's name for an address that begins with @, which the caller frees.
char *checked_socket_service(const char *address);

// Whether this service of adb's is one at which such a daemon listens.
bool checked_socket_is_daemons(const char *service);

// The device's part. A NULL address stands for the daemon's.
json_t *checked_socket_serve(const char *address, struct error *error);

// The daemon of an adb device: an init service, else one that was pushed.
#pragma once

#include "client/device/transport/connection.h"

#define SERVICE_SOCKET "/dev/socket/perfd"
#define ADB_TO_SERVICE "localreserved:perfd"
// A format, for the serial twice.
#define DEVICE_NO_DAEMON "no perfd runs on device %s; 'perfctl -s %s install' puts one there"

// What to do where no daemon answers. Each includes the one before.
enum device_effort {
    DEVICE_LOOK,
    DEVICE_START,   // start one that was pushed earlier, as after a reboot
    DEVICE_INSTALL, // push one; also restart an idle one as root, if adb now is
};

// Returns a socket to the daemon, or -1. ERROR_NOT_FOUND means that the device is there and has none of
// root's or shell's. With a socket, `*service` is adb's name for it, which the caller frees.
int device_open_daemon(const char *serial, enum device_effort effort, char **service, struct error *error);

// A connection that can resume, if the device is back within `timeout_ns` of being lost.
struct connection *device_connect(const char *serial, enum device_effort effort, uint64_t timeout_ns,
                                  struct error *error);

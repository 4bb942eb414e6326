// A client of the adb server, which ADB_SERVER_SOCKET or ANDROID_ADB_SERVER_ADDRESS and _PORT may name.
//
// A device or server that cannot be reached is ERROR_UNREACHABLE. All but a mere look at the list of devices
// start the server if it is not running.
#pragma once

#include <stdint.h>

#include "common/base/error.h"
#include "common/base/vec.h"

#define ADB_STATE_READY "device"
#define ADB_NO_DEVICE "no device is attached; plug one in and turn on its USB debugging, or use 'adb connect'"

struct adb_device {
    char *serial, *state;
};

typedef VEC(struct adb_device) adb_device_list;

// Devices in every state. Without `start_server`, no server means no devices.
bool adb_list_devices(bool start_server, adb_device_list *devices, struct error *error);
void adb_free_devices(adb_device_list *devices);

// NULL if the list does not have it.
const struct adb_device *adb_listed_device(const adb_device_list *devices, const char *serial);

// The serial of a device that is ready. `name` is anything that `adb -s` takes. The caller frees the result.
char *adb_find_device(const char *name, struct error *error);

// Returns a socket to a service of the device, or -1. If the device refuses, that is ERROR_NOT_FOUND.
int adb_open(const char *serial, const char *service, struct error *error);

// From now on a service that is silent for so long counts as lost. With 0, the default, none does.
void adb_limit_silence(uint64_t ns);

// `adb root`. Sets `*restarts` if adbd does: not if it is root already, or may not be.
bool adb_ask_for_root(const char *serial, bool *restarts, struct error *error);

// A TCP port of the server's machine that leads to `service`: one that already does, else a new one. Returns
// -1 on failure.
int adb_forward(const char *serial, const char *service, struct error *error);

// Those of the device whose service `is_chosen` is true of.
bool adb_remove_forwards(const char *serial, bool (*is_chosen)(const char *service), struct error *error);

#include "client/device/transport/device.h"

#include <string.h>

#include "client/device/transport/adb.h"
#include "client/device/transport/checked_socket.h"
#include "client/device/transport/pushed.h"
#include "client/device/transport/requests.h"
#include "client/os/interrupts.h"
#include "client/os/system.h"
#include "client/text/print.h"
#include "client/text/units.h"
#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/base/message.h"

enum {
    RETRY_INTERVAL_MS = 250
};

// Only init and root can make a socket in the service's folder.
static int open_either(const char *serial, char **service, struct error *error)
{
    int fd = adb_open(serial, ADB_TO_SERVICE, error);
    if (fd >= 0)
        *service = xstrdup(ADB_TO_SERVICE);
    else if (error_is(error, ERROR_NOT_FOUND))
        fd = checked_socket_open(serial, NULL, service, error);
    return fd;
}

static bool provide_daemon(const char *serial, enum device_effort effort, struct error *error)
{
    if (pushed_start(serial, error))
        return true;
    if (effort != DEVICE_INSTALL || error_is(error, ERROR_UNREACHABLE))
        return false;
    json_t *outcome = pushed_install(serial, false, error);
    bool installed = outcome;
    json_decref(outcome);
    return installed || FAIL(error, ERROR_UNREACHABLE, "cannot install perfd: %s", error->message);
}

int device_open_daemon(const char *serial, enum device_effort effort, char **service, struct error *error)
{
    int fd = open_either(serial, service, error);
    if (fd < 0 && error_is(error, ERROR_NOT_FOUND) && effort != DEVICE_LOOK &&
        provide_daemon(serial, effort, error))
        fd = open_either(serial, service, error);
    if (fd < 0 && error_is(error, ERROR_NOT_FOUND))
        error_set(error, ERROR_NOT_FOUND, DEVICE_NO_DAEMON, serial, serial);
    return fd;
}

static int retry_until_back(const struct cable *cable, struct error *error)
{
    for (uint64_t lost_ns = monotonic_ns(); !interrupts_came_diverted(); system_sleep_ms(RETRY_INTERVAL_MS)) {
        // init starts its own service again, in its own time.
        char *service = NULL;
        int fd = device_open_daemon(cable->serial, cable->to_service ? DEVICE_LOOK : DEVICE_START, &service,
                                    error);
        free(service);
        if (fd >= 0)
            return fd;
        if (!cable->to_service && !error_is(error, ERROR_UNREACHABLE)) {
            error_set(error, ERROR_UNREACHABLE, "%s", error->message);
            return -1;
        }
        if (monotonic_ns() - lost_ns >= cable->timeout_ns)
            break;
    }
    error_set(error, ERROR_UNREACHABLE, "gave up waiting for perfd on %s", cable->serial);
    return -1;
}

// An interrupt now is not the one that stops a recording.
static int wait_for_device(const struct cable *cable, struct error *error)
{
    interrupts_divert(true);
    print_note("lost perfd on %s; waiting up to %s for it to come back (Ctrl-C gives up)", cable->serial,
               format_duration(cable->timeout_ns).text);
    int fd = retry_until_back(cable, error);
    interrupts_divert(false);
    if (fd >= 0)
        print_note("perfd on %s is back", cable->serial);
    return fd;
}

static struct connection *connect_once(const char *serial, enum device_effort effort, uint64_t timeout_ns,
                                       struct error *error)
{
    struct cable cable = {.serial = (char *)serial, .timeout_ns = timeout_ns, .wait = wait_for_device};
    char *service;
    int fd = device_open_daemon(serial, effort, &service, error);
    if (fd < 0)
        return NULL;
    cable.to_service = strcmp(service, ADB_TO_SERVICE) == 0;
    free(service);
    char *name = xasprintf("perfd on %s", serial);
    struct connection *connection = connection_open(fd, name, error);
    free(name);
    if (connection)
        connection_set_cable(connection, &cable);
    else if (error_is(error, ERROR_VERSION) && cable.to_service)
        error_set(error, ERROR_VERSION,
                  "%s; it is an init service, so run the device's own perfctl: adb -s %s shell perfctl",
                  error->message, serial);
    else if (error_is(error, ERROR_VERSION))
        error_set(error, ERROR_VERSION, "%s; 'perfctl -s %s install' replaces the device's", error->message,
                  serial);
    return connection;
}

static bool could_become_root(struct connection *connection)
{
    struct error ignored;
    Perfd__Status *status =
        connection_cable(connection)->to_service ? NULL : request_status(connection, &ignored);
    bool could = status && status->uid != 0;
    message_free(status);
    return could;
}

struct connection *device_connect(const char *serial, enum device_effort effort, uint64_t timeout_ns,
                                  struct error *error)
{
    struct connection *connection = connect_once(serial, effort, timeout_ns, error);
    if (!connection || effort != DEVICE_INSTALL || !could_become_root(connection))
        return connection;
    connection_close(connection);
    // A daemon that was started by hand has no pushed perfctl beside it, and stays as it is.
    return pushed_start(serial, error) || error_is(error, ERROR_NOT_FOUND)
               ? connect_once(serial, DEVICE_LOOK, timeout_ns, error)
               : NULL;
}

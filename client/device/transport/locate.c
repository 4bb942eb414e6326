#include "client/device/transport/locate.h"

#include <errno.h>
#include <string.h>

#include "client/device/transport/adb.h"
#include "client/device/transport/device.h"
#include "client/os/files.h"
#include "client/os/host.h"
#include "client/os/sockets.h"
#include "client/os/system.h"
#include "client/text/print.h"
#include "client/text/units.h"
#include "common/base/clock.h"
#include "common/base/environment.h"
#include "common/base/text.h"

#define TCP_PREFIX "tcp:"
#define DEFAULT_CABLE_WAIT_NS (300 * NS_PER_SECOND)

enum target {
    TARGET_NONE,
    TARGET_APP,
    TARGET_COMMAND,
    TARGET_OTHER,
};

// At most one is set.
struct names {
    const char *address, *serial;
    bool local;
};

static struct names read_names(const struct invocation *invocation)
{
    const char *address = system_variable("PERFD_SOCKET", NULL);
    if (flag_given(invocation, "serial"))
        return (struct names){.serial = flag_value(invocation, "serial")};
    if (flag_given(invocation, "socket"))
        return (struct names){.address = flag_value(invocation, "socket")};
    // A forwarded port leads to another machine.
    if (flag_given(invocation, "local") && (!address || text_starts_with(address, TCP_PREFIX)))
        return (struct names){.local = true};
    return address ? (struct names){.address = address}
                   : (struct names){.serial = system_variable("ANDROID_SERIAL", NULL)};
}

static bool check_serial_flag(const struct invocation *invocation, struct error *error)
{
    const char *serial = flag_value(invocation, "serial");
    if (serial && (flag_given(invocation, "socket") || flag_given(invocation, "local")))
        return FAIL(error, ERROR_USAGE, "give only one of -s, --socket and --local");
    return !serial || *serial ||
           FAIL(error, ERROR_USAGE, "the serial after -s is empty; 'perfctl devices' lists the serials");
}

bool locate_is_named(const struct invocation *invocation)
{
    struct names names = read_names(invocation);
    return names.address || names.serial;
}

static enum target target_of(const struct invocation *invocation)
{
    if (flag_given(invocation, "app") || flag_given(invocation, "apk"))
        return TARGET_APP;
    // The -p of an analysis command only filters.
    if (!invocation->command->takes_program)
        return TARGET_NONE;
    const char *others[] = {"pid", "tid", "process", "all-cpus"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (flag_given(invocation, others[i]))
            return TARGET_OTHER;
    return invocation->operands.count ? TARGET_COMMAND : TARGET_NONE;
}

static bool connect_to(const char *text, int *fd, struct error *error)
{
    if (text_starts_with(text, TCP_PREFIX)) {
        uint64_t port;
        if (!text_to_number(text + strlen(TCP_PREFIX), UINT16_MAX, &port))
            return FAIL(error, ERROR_USAGE, "%s is not tcp:PORT, with a port number on this machine", text);
        const char *ignored;
        *fd = socket_connect_tcp("127.0.0.1", port, &ignored);
    } else if (!socket_connect_local(text, fd, error)) {
        return false;
    }
    return *fd >= 0 || FAIL(error, ERROR_UNREACHABLE,
                            "no perfd answers at %s (%s); start one, or name another with --socket", text,
                            strerror(errno));
}

static struct connection *greet_at(int fd, const char *address, struct error *error)
{
    char *name = xasprintf("perfd at %s", address);
    struct connection *connection = connection_open(fd, name, error);
    free(name);
    return connection;
}

struct connection *locate_address(const char *address, struct error *error)
{
    int fd;
    return connect_to(address, &fd, error) ? greet_at(fd, address, error) : NULL;
}

static bool check_host_runs_daemon(struct error *error)
{
    return host.is_linux ||
           FAIL(error, ERROR_UNSUPPORTED,
                "perfd records Android and Linux, not %s itself; choose a device with -s, from those that "
                "'perfctl devices' lists",
                host.name);
}

struct connection *locate_default(struct error *error)
{
    if (!check_host_runs_daemon(error))
        return NULL;
    struct listener found = socket_connect_trusted(NULL);
    if (found.fd >= 0)
        return greet_at(found.fd, found.address, error);
    if (found.has_other_user)
        error_set(error, ERROR_UNREACHABLE,
                  "uid %u listens at " ADDRESS_DEFAULT ", and is neither root nor you; start a perfd of your "
                  "own, or trust that one with --socket " ADDRESS_DEFAULT,
                  found.other_uid);
    else
        error_set(error, ERROR_UNREACHABLE,
                  "no perfd answers at " ADDRESS_DEFAULT "; start one, or name another with --socket");
    return NULL;
}

// The service may have any uid, but only init and root can make a socket in its folder.
struct connection *locate_on_this_machine(struct error *error)
{
    if (!android_is_present())
        return locate_default(error);
    struct connection *connection = locate_address(SERVICE_SOCKET, error);
    return connection || !error_is(error, ERROR_UNREACHABLE) ? connection : locate_default(error);
}

// A forked command's pid would name some other process on the machine behind a forward.
static struct connection *at_named_address(const char *address, enum target target, struct error *error)
{
    struct connection *connection = locate_address(address, error);
    if (!connection || target != TARGET_COMMAND || !text_starts_with(address, TCP_PREFIX))
        return connection;
    const Perfd__Device *device = connection_welcome(connection)->device;
    if (system_is_this_machine(device->name, device->kernel))
        return connection;
    error_set(error, ERROR_USAGE, "%s leads to another machine, where only -s SERIAL can run a command",
              address);
    connection_close(connection);
    return NULL;
}

struct connection *locate_private_daemon(struct private_daemon *daemon, struct error *error)
{
    int fd = private_daemon_start(daemon, error);
    return fd < 0 ? NULL : connection_open(fd, "the private perfd", error);
}

static struct connection *on_this_machine(struct private_daemon **private_daemon, struct error *error)
{
    struct connection *connection = locate_on_this_machine(error);
    if (connection)
        print_note("using this machine's %s", connection_name(connection));
    if (connection || !private_daemon || !error_is(error, ERROR_UNREACHABLE) ||
        !(*private_daemon = private_daemon_new(error)))
        return connection;
    print_note("this machine has no perfd of root's or yours running, so a private one does the recording");
    return locate_private_daemon(*private_daemon, error);
}

// Takes over `serial`, which is NULL after a failure.
static struct connection *on_device(const struct invocation *invocation, char *serial, bool installs,
                                    struct error *error)
{
    uint64_t timeout_ns = DEFAULT_CABLE_WAIT_NS;
    struct connection *connection =
        serial && flag_duration(invocation, "cable-wait", &timeout_ns, error)
            ? device_connect(serial, installs ? DEVICE_INSTALL : DEVICE_START, timeout_ns, error)
            : NULL;
    if (!connection && error_is(error, ERROR_NOT_FOUND))
        error_set(error, ERROR_UNREACHABLE, "%s", error->message);
    free(serial);
    return connection;
}

static char *the_only_one(const adb_device_list *devices, struct error *error)
{
    if (devices->count == 0) {
        error_set(error, ERROR_UNREACHABLE, ADB_NO_DEVICE);
        return NULL;
    }
    if (devices->count > 1) {
        error_set(error, ERROR_USAGE,
                  "%zu devices are attached; choose one with -s or ANDROID_SERIAL:", devices->count);
        VEC_EACH (device, devices)
            error_set(error, ERROR_USAGE, "%s%s %s", error->message, device == devices->items ? "" : ",",
                      device->serial);
        return NULL;
    }
    char *serial = adb_find_device(devices->items[0].serial, error);
    if (serial)
        print_note("using the only device, %s", serial);
    return serial;
}

static char *find_device(const struct invocation *invocation, struct error *error)
{
    const char *flag = flag_value(invocation, "serial"),
               *named = flag ? flag : system_variable("ANDROID_SERIAL", NULL);
    if (named) {
        char *serial = adb_find_device(named, error);
        if (serial && !flag)
            print_note("using device %s, which ANDROID_SERIAL names", serial);
        return serial;
    }
    adb_device_list devices = {0};
    char *serial = adb_list_devices(true, &devices, error) ? the_only_one(&devices, error) : NULL;
    adb_free_devices(&devices);
    return serial;
}

char *locate_device(const struct invocation *invocation, struct error *error)
{
    if (!flag_given(invocation, "socket") && !flag_given(invocation, "local"))
        return check_serial_flag(invocation, error) ? find_device(invocation, error) : NULL;
    error_set(error, ERROR_USAGE, "%s is for an adb device, so it takes -s, not --socket or --local",
              invocation->command->name);
    return NULL;
}

// A pid or a name could be of either machine.
static bool check_no_device(struct error *error)
{
    adb_device_list devices = {0};
    bool alone = adb_list_devices(false, &devices, error);
    if (!alone)
        error_set(error, error->code, "%s; to record on this machine, add --local", error->message);
    else if (devices.count)
        alone = FAIL(error, ERROR_USAGE,
                     "a device is attached, so say where the target is: -s %s for the device, or --local for "
                     "this machine",
                     devices.count == 1 ? devices.items[0].serial : "SERIAL");
    adb_free_devices(&devices);
    return alone;
}

static struct connection *on_either(const struct invocation *invocation,
                                    struct private_daemon **private_daemon, struct error *error)
{
    struct connection *connection = on_this_machine(NULL, error);
    if (connection || !error_is(error, ERROR_UNREACHABLE))
        return connection;
    adb_device_list devices = {0};
    bool listed = adb_list_devices(false, &devices, error);
    if (devices.count)
        connection = on_device(invocation, the_only_one(&devices, error), private_daemon, error);
    else if (listed && private_daemon)
        connection = on_this_machine(private_daemon, error);
    else if (listed)
        error_set(error, ERROR_UNREACHABLE,
                  "%s; no device is attached either ('perfctl devices' looks for one)", error->message);
    adb_free_devices(&devices);
    return connection;
}

static struct connection *locate(const struct invocation *invocation, enum target target,
                                 struct private_daemon **private_daemon, struct error *error)
{
    if (!check_serial_flag(invocation, error))
        return NULL;
    struct names names = read_names(invocation);
    bool local = names.local || android_is_present();
    if (names.address)
        return at_named_address(names.address, target, error);
    // A command without -s is meant for this machine, on every host.
    bool only_device_can = target == TARGET_APP || (!host.is_linux && target != TARGET_COMMAND);
    if (names.serial || (only_device_can && !local))
        return on_device(invocation, find_device(invocation, error), private_daemon, error);
    if (target == TARGET_NONE && !local)
        return on_either(invocation, private_daemon, error);
    return local || target == TARGET_COMMAND || check_no_device(error)
               ? on_this_machine(private_daemon, error)
               : NULL;
}

char *locate_name(const struct invocation *invocation, bool *is_serial, struct error *error)
{
    struct names names = read_names(invocation);
    *is_serial = names.serial;
    if (names.address || names.serial)
        return xstrdup(names.address ? names.address : names.serial);
    if (!host.is_linux) {
        *is_serial = true;
        return names.local && !check_host_runs_daemon(error) ? NULL : find_device(invocation, error);
    }
    struct connection *own = on_this_machine(NULL, error);
    adb_device_list devices = {0};
    if (!own && !names.local && !android_is_present())
        adb_list_devices(false, &devices, error);
    *is_serial = devices.count;
    bool is_service = android_is_present() && file_exists(SERVICE_SOCKET);
    char *name = devices.count == 1 ? xstrdup(devices.items[0].serial)
                 : devices.count    ? the_only_one(&devices, error)
                                    : xstrdup(is_service ? SERVICE_SOCKET : ADDRESS_DEFAULT);
    adb_free_devices(&devices);
    connection_close(own);
    return name;
}

struct connection *locate_daemon(const struct invocation *invocation, struct error *error)
{
    return locate(invocation, target_of(invocation), NULL, error);
}

struct connection *locate_daemon_of_process(const struct invocation *invocation, struct error *error)
{
    return locate(invocation, TARGET_OTHER, NULL, error);
}

struct connection *locate_or_provide_daemon(const struct invocation *invocation,
                                            struct private_daemon **private_daemon, struct error *error)
{
    return locate(invocation, target_of(invocation), private_daemon, error);
}

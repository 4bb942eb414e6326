// perfctl install and uninstall: the pushed daemon of a device, from a host or from the device's own shell.
#include <string.h>

#include "client/device/deployment.h"
#include "client/device/transport/adb.h"
#include "client/device/transport/checked_socket.h"
#include "client/device/transport/device.h"
#include "client/device/transport/locate.h"
#include "client/device/transport/pushed.h"
#include "client/device/transport/requests.h"
#include "client/text/print.h"
#include "common/base/environment.h"
#include "common/base/io.h"
#include "common/base/message.h"

static const struct flag install_flags[] = {
    {"force", 0, NULL, "interrupt running sessions, instead of waiting for them"},
    {0},
};

static const struct flag uninstall_flags[] = {
    {"force", 0, NULL, "do it even though sessions are running"},
    {0},
};

// A NULL serial stands for the device that perfctl runs on.
static bool choose_device(const struct invocation *invocation, char **serial, struct error *error)
{
    bool here = android_is_present() && !locate_is_named(invocation);
    *serial = here ? NULL : locate_device(invocation, error);
    return here || *serial;
}

static bool has_service(const char *serial)
{
    struct error error;
    if (!serial) {
        struct connection *connection = locate_address(SERVICE_SOCKET, &error);
        bool answered = connection || !error_is(&error, ERROR_UNREACHABLE);
        connection_close(connection);
        return answered;
    }
    int fd = adb_open(serial, ADB_TO_SERVICE, &error);
    bool answered = fd >= 0;
    io_close(&fd);
    return answered;
}

static json_t *outcome_of(const char *action)
{
    return action ? json_pack("{s:s}", "action", action) : NULL;
}

static const char *action_in(const json_t *outcome)
{
    const char *action = json_string_value(json_object_get(outcome, "action"));
    return action ? action : "";
}

static bool describe_daemon(const char *serial, bool is_service, json_t *outcome, bool json,
                            struct error *error)
{
    struct connection *connection = serial       ? device_connect(serial, DEVICE_LOOK, 0, error)
                                    : is_service ? locate_address(SERVICE_SOCKET, error)
                                                 : locate_default(error);
    Perfd__Status *status = connection ? request_status(connection, error) : NULL;
    bool answered = status;
    if (answered && json) {
        print_json(json_pack("{s:o?,s:s,s:b,s:o,s:I,s:I}", "serial", serial ? json_text(serial) : NULL,
                             "action", action_in(outcome), "changed",
                             !is_service && strcmp(action_in(outcome), "unchanged") != 0, "version",
                             json_text(connection_welcome(connection)->version), "pid",
                             (json_int_t)status->pid, "uid", (json_int_t)status->uid));
    } else if (answered) {
        print_line(stdout, "perfd %s runs on %s as uid %u: %s", connection_welcome(connection)->version,
                   serial ? serial : "this device", status->uid,
                   is_service ? "it is an init service, and was left alone" : action_in(outcome));
    }
    message_free(status);
    connection_close(connection);
    return answered;
}

static bool run_install(struct invocation *invocation, struct error *error)
{
    char *serial;
    if (!choose_device(invocation, &serial, error))
        return false;
    bool force = flag_given(invocation, "force"), is_service = has_service(serial);
    json_t *outcome = is_service ? outcome_of("left_alone")
                      : serial   ? pushed_install(serial, force, error)
                                 : outcome_of(deployment_install(force, error));
    bool installed = outcome && describe_daemon(serial, is_service, outcome, invocation->json, error);
    json_decref(outcome);
    free(serial);
    return installed;
}

static bool run_uninstall(struct invocation *invocation, struct error *error)
{
    char *serial;
    if (!choose_device(invocation, &serial, error))
        return false;
    bool force = flag_given(invocation, "force");
    json_t *outcome =
        serial ? pushed_uninstall(serial, force, error) : outcome_of(deployment_uninstall(force, error));
    bool removed = strcmp(action_in(outcome), "removed") == 0;
    bool done =
        outcome && (!serial || !removed || adb_remove_forwards(serial, checked_socket_is_daemons, error));
    if (done && has_service(serial))
        print_note("the init service is part of the device's image, and was left alone");
    if (done && invocation->json)
        print_json(json_pack("{s:o?,s:s,s:b}", "serial", serial ? json_text(serial) : NULL, "action",
                             action_in(outcome), "changed", removed));
    else if (done)
        print_line(stdout, "%s %s",
                   removed ? "removed perfd and its sessions from" : "no perfd was pushed to",
                   serial ? serial : "this device");
    json_decref(outcome);
    free(serial);
    return done;
}

const struct command install_command = {
    .name = "install",
    .summary = "Put perfd on an adb device and start it, or upgrade it",
    .details =
        "It keeps the sessions, and waits for running ones. After 'adb root' it restarts perfd as root.",
    .example = "adb root && perfctl install",
    .flags = {install_flags},
    .fleet = FLEET_SLOW,
    .run = run_install,
};

const struct command uninstall_command = {
    .name = "uninstall",
    .summary = "Remove perfd from an adb device, with all its sessions",
    .example = "perfctl -s emulator-5554 uninstall",
    .flags = {uninstall_flags},
    .fleet = FLEET_SLOW,
    .run = run_uninstall,
};

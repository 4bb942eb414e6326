// perfctl devices: what adb sees, and which of it has a daemon.
#include <string.h>

#include "client/commands/commands.h"
#include "client/device/transport/adb.h"
#include "client/device/transport/adb_shell.h"
#include "client/device/transport/device.h"
#include "client/device/transport/requests.h"
#include "client/lab/crew.h"
#include "client/lab/fleet.h"
#include "client/text/print.h"
#include "client/text/units.h"
#include "common/base/message.h"

#define ROW_FORMAT "%-22s %-12s %-20s %-11s %s"

static json_t *read_property(const char *serial, const char *name)
{
    struct error ignored;
    char *value = adb_shell_property(serial, name, &ignored);
    json_t *text = value ? json_text(value) : NULL;
    free(value);
    return text;
}

// NULL if there is none.
static json_t *describe_daemon(const char *serial)
{
    struct error error;
    struct connection *connection = device_connect(serial, DEVICE_LOOK, 0, &error);
    Perfd__Status *status = connection ? request_status(connection, &error) : NULL;
    json_t *daemon = NULL;
    if (status)
        daemon =
            json_pack("{s:o,s:I,s:b}", "version", json_text(connection_welcome(connection)->version), "uid",
                      (json_int_t)status->uid, "service", connection_cable(connection)->to_service);
    else if (!error_is(&error, ERROR_NOT_FOUND))
        daemon = error_json(&error);
    message_free(status);
    connection_close(connection);
    return daemon;
}

static json_t *describe(const struct adb_device *device)
{
    const char *serial = device->serial;
    bool ready = strcmp(device->state, ADB_STATE_READY) == 0;
    return json_pack("{s:o,s:o,s:o?,s:o?,s:o?}", "serial", json_text(serial), "state",
                     json_text(device->state), "model",
                     ready ? read_property(serial, "ro.product.model") : NULL, "abi",
                     ready ? read_property(serial, "ro.product.cpu.abi") : NULL, "perfd",
                     ready ? describe_daemon(serial) : NULL);
}

static const char *cell(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text && *text ? text : "-";
}

static char *daemon_cell(const json_t *row)
{
    const json_t *daemon = json_object_get(row, "perfd"), *error = json_object_get(daemon, "error");
    if (json_is_null(daemon))
        return xstrdup(strcmp(cell(row, "state"), ADB_STATE_READY) == 0 ? "not running" : "-");
    if (error)
        return xstrdup(cell(error, "message"));
    return xasprintf("%s, uid %" JSON_INTEGER_FORMAT "%s", cell(daemon, "version"),
                     json_integer_value(json_object_get(daemon, "uid")),
                     json_is_true(json_object_get(daemon, "service")) ? ", init service" : "");
}

static void print_table(const json_t *rows)
{
    if (json_array_size(rows) == 0)
        print_note("no device is attached");
    else
        print_line(stdout, ROW_FORMAT, "SERIAL", "STATE", "MODEL", "ABI", "PERFD");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        char *daemon = daemon_cell(row);
        print_line(stdout, ROW_FORMAT, cell(row, "serial"), cell(row, "state"), cell(row, "model"),
                   cell(row, "abi"), daemon);
        free(daemon);
    }
}

static bool print_row(void *devices, const char *serial, int *exit_status, struct error *error)
{
    (void)error;
    print_json(describe(adb_listed_device(devices, serial)));
    *exit_status = EXIT_SUCCESS;
    return true;
}

static json_t *row_of(const struct adb_device *device, const struct crew_outcome *outcome)
{
    if (!outcome->failed)
        return json_loads(outcome->output.items, 0, NULL);
    return json_pack("{s:o,s:o,s:n,s:n,s:o}", "serial", json_text(device->serial), "state",
                     json_text(device->state), "model", "abi", "perfd", error_json(&outcome->error));
}

static bool run_devices(struct invocation *invocation, struct error *error)
{
    adb_device_list devices = {0};
    struct crew_job job = {.work = print_row, .context = &devices, .limit_ns = FLEET_QUICK_LIMIT_NS};
    if (!flag_duration(invocation, "device-timeout", &job.limit_ns, error) ||
        !adb_list_devices(true, &devices, error))
        return false;
    string_list serials = {0};
    VEC_EACH (device, &devices)
        VEC_PUSH(&serials, device->serial);
    crew_outcome_list outcomes = crew_run(&serials, &job);
    json_t *rows = json_array();
    for (size_t i = 0; i < outcomes.count; i++)
        json_array_append_new(rows, row_of(&devices.items[i], &outcomes.items[i]));
    if (invocation->json)
        print_json(json_incref(rows));
    else
        print_table(rows);
    json_decref(rows);
    crew_free_outcomes(&outcomes);
    VEC_FREE(&serials);
    adb_free_devices(&devices);
    return true;
}

const struct command devices_command = {
    .name = "devices",
    .summary = "List the adb devices, and the perfd that runs on each",
    .example = "perfctl devices --json",
    .fleet = FLEET_ITSELF,
    .run = run_devices,
};

// perfctl devices: what adb sees, and which of it has a daemon.
#include <string.h>

#include "client/device/transport/adb.h"
#include "client/device/transport/adb_shell.h"
#include "client/device/transport/device.h"
#include "client/device/transport/requests.h"
#include "client/lab/device_tasks.h"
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
    bool is_service = connection && connection_cable(connection)->to_service;
    if (connection)
        connection_forget_cable(connection);
    Perfd__Status *status = connection ? request_status(connection, &error) : NULL;
    json_t *daemon = NULL;
    if (status)
        daemon = json_pack("{s:o,s:I,s:b}", "version", json_text(connection_welcome(connection)->version),
                           "uid", (json_int_t)status->uid, "service", is_service);
    else if (!error_is(&error, ERROR_NOT_FOUND))
        daemon = error_json(&error);
    message_free(status);
    connection_close(connection);
    return daemon;
}

static bool describe(struct device_task *task, struct error *error)
{
    (void)error;
    task->result =
        json_pack("{s:o?,s:o?,s:o?}", "model", read_property(task->serial, "ro.product.model"), "abi",
                  read_property(task->serial, "ro.product.cpu.abi"), "perfd", describe_daemon(task->serial));
    return true;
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

static bool run_devices(struct invocation *invocation, struct error *error)
{
    static const struct device_job job = {.work = describe};
    adb_device_list devices = {0};
    uint64_t limit_ns = FLEET_QUICK_LIMIT_NS;
    if (!flag_duration(invocation, "device-timeout", &limit_ns, error) ||
        !adb_list_devices(true, &devices, error))
        return false;
    device_task_list tasks = {0};
    json_t *rows = json_array();
    VEC_EACH (device, &devices) {
        json_t *row = json_pack("{s:o,s:o,s:n,s:n,s:n}", "serial", json_text(device->serial), "state",
                                json_text(device->state), "model", "abi", "perfd");
        json_array_append_new(rows, row);
        if (strcmp(device->state, ADB_STATE_READY) == 0)
            device_tasks_add(&tasks, &job, device->serial, row);
    }
    device_tasks_run(&tasks, limit_ns);
    VEC_EACH (task, &tasks)
        if ((*task)->failed)
            json_object_set_new((*task)->context, "perfd", error_json(&(*task)->error));
        else
            json_object_update((*task)->context, (*task)->result);
    if (invocation->json)
        print_json(json_incref(rows));
    else
        print_table(rows);
    json_decref(rows);
    device_tasks_free(&tasks);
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

#include "client/lab/prometheus.h"

#include "client/device/transport/device.h"
#include "client/device/transport/locate.h"
#include "client/device/transport/requests.h"
#include "client/lab/collection.h"
#include "client/lab/device_tasks.h"
#include "client/lab/fleet.h"
#include "client/lab/metrics.h"
#include "client/os/output_file.h"
#include "client/text/json_fields.h"
#include "client/text/message_json.h"
#include "client/text/units.h"
#include "common/base/message.h"

struct scrape {
    string_list serials;
    json_t *completed; // by serial
    bool is_named, uses_adb, adb_is_up, has_collector;
};

// Only a look: starting a daemon would hide that it had died, and after a reboot would start it without root.
static bool read_status(struct device_task *task, struct connection *connection, struct error *error)
{
    if (!connection)
        return false;
    connection_forget_cable(connection);
    Perfd__Status *status = request_status(connection, error);
    task->result = status ? status_json(connection_welcome(connection), status) : NULL;
    message_free(status);
    connection_close(connection);
    return task->result;
}

static bool ask_device(struct device_task *task, struct error *error)
{
    return read_status(task, device_connect(task->serial, DEVICE_LOOK, 0, error), error);
}

static bool ask_address(struct device_task *task, struct error *error)
{
    return read_status(task, locate_address(task->serial, error), error);
}

static bool ask_this_machine(struct device_task *task, struct error *error)
{
    return read_status(task, locate_on_this_machine(error), error);
}

static void add_known_device(const char *serial, uint64_t completed_unix_ns, void *context)
{
    struct scrape *scrape = context;
    VEC_PUSH(&scrape->serials, xstrdup(serial));
    set_number(scrape->completed, serial, completed_unix_ns);
}

static bool add_known_devices(const char *folder, struct scrape *scrape, struct error *error)
{
    // The first scrape may come before the collector's first start.
    if (!collection_exists(folder)) {
        print_note("nothing has been collected in %s", folder);
        return true;
    }
    struct collection *collection = collection_open_to_read(folder, error);
    bool added = collection && collection_list_devices(collection, add_known_device, scrape, error);
    collection_close(collection);
    return added;
}

static bool choose_devices(const struct invocation *invocation, struct scrape *scrape, struct error *error)
{
    const char *folder = flag_value(invocation, "collected");
    bool all = flag_given(invocation, "all-devices") || (folder && !flag_given(invocation, "serial"));
    if (!all && !flag_given(invocation, "serial")) {
        char *name = locate_name(invocation, &scrape->uses_adb, error);
        if (!name)
            return false;
        VEC_PUSH(&scrape->serials, name);
        scrape->is_named = locate_is_named(invocation);
        if (!scrape->uses_adb)
            return true;
    }
    scrape->uses_adb = true;
    if (!fleet_check_flags(invocation, error) || (folder && !add_known_devices(folder, scrape, error)))
        return false;
    if (folder && !all)
        string_list_free(&scrape->serials);
    if (!(scrape->adb_is_up = fleet_add_serials(invocation, all, &scrape->serials, error)) &&
        !error_is(error, ERROR_USAGE))
        print_note("%s", error->message);
    return scrape->adb_is_up || !error_is(error, ERROR_USAGE);
}

static bool write_metrics(const struct scrape *scrape, const device_task_list *tasks, const char *path,
                          struct error *error)
{
    device_metrics_list devices = {0};
    VEC_EACH (each, tasks) {
        const struct device_task *task = *each;
        if (task->failed)
            print_note("%s: %s", task->serial, task->error.message);
        VEC_PUSH(&devices, (struct device_metrics){
                               task->serial, task->failed ? NULL : task->result,
                               json_integer_value(json_object_get(scrape->completed, task->serial))});
    }
    struct output_file *file = output_file_open_public(path ? path : "-", error);
    if (file)
        metrics_write(output_file_stream(file), &devices, scrape->uses_adb ? &scrape->adb_is_up : NULL,
                      scrape->has_collector);

    VEC_FREE(&devices);
    return file && output_file_commit(file, error);
}

bool prometheus_write_metrics(const struct invocation *invocation, struct error *error)
{
    if (invocation->json)
        return FAIL(error, ERROR_USAGE, "give --prometheus or --json, not both");
    struct scrape scrape = {.completed = json_object(), .has_collector = flag_given(invocation, "collected")};
    uint64_t limit_ns = FLEET_QUICK_LIMIT_NS;
    bool written = flag_duration(invocation, "device-timeout", &limit_ns, error) &&
                   choose_devices(invocation, &scrape, error);
    if (written) {
        static const struct device_job by_adb = {.work = ask_device}, by_address = {.work = ask_address},
                                       here = {.work = ask_this_machine};
        device_task_list tasks = {0};
        VEC_EACH (serial, &scrape.serials)
            device_tasks_add(&tasks,
                             scrape.uses_adb   ? &by_adb
                             : scrape.is_named ? &by_address
                                               : &here,
                             *serial, NULL);
        device_tasks_run(&tasks, limit_ns);
        written = write_metrics(&scrape, &tasks, flag_output(invocation), error);
        device_tasks_free(&tasks);
    }
    string_list_free(&scrape.serials);
    json_decref(scrape.completed);
    return written;
}

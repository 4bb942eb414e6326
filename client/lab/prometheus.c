#include "client/lab/prometheus.h"

#include <inttypes.h>

#include "client/device/transport/device.h"
#include "client/device/transport/locate.h"
#include "client/device/transport/requests.h"
#include "client/lab/collection.h"
#include "client/lab/device_tasks.h"
#include "client/lab/fleet.h"
#include "client/os/output_file.h"
#include "client/text/json_fields.h"
#include "client/text/message_json.h"
#include "client/text/units.h"
#include "common/base/message.h"
#include "common/base/text.h"

struct scrape {
    string_list serials;
    json_t *completed; // by serial, when the collector last had all its sessions
    bool is_named, uses_adb, adb_is_up, has_collector;
};

// Only a look: starting a daemon would hide that it had died, and after a reboot would start it without root.
static bool read_status(struct device_task *task, struct connection *connection, struct error *error)
{
    if (!connection)
        return false;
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

// All are gauges: the catalogue's totals fall when sessions are removed.
static const struct {
    const char *name, *group, *field, *help;
} gauges[] = {
    {"uptime_seconds", NULL, "uptime_ns", "Time since the daemon started."},
    {"can_sample", "abilities", "sampling", "Whether the kernel lets the daemon sample."},
    {"schedules", NULL, "schedules", "Schedules that have runs to come."},
    {"sessions", NULL, "sessions", "Sessions in the catalogue."},
    {"sessions_active", NULL, "active_sessions", "Sessions that have not ended."},
    {"sessions_failed", NULL, "failed_sessions", "Sessions that failed, missed and skipped runs among them."},
    {"sessions_interrupted", NULL, "interrupted_sessions", "Sessions that a crash or a reboot ended."},
    {"sessions_uncollected", NULL, "uncollected_sessions", "Ended sessions that no host has collected."},
    {"sessions_evicted", NULL, "evicted_sessions", "Sessions whose recording the quota has taken."},
    {"samples", NULL, "samples", "Samples of the catalogue's ended sessions."},
    {"samples_lost", NULL, "lost_samples", "Samples that those sessions lost."},
    {"recordings", NULL, "recordings", "Ended sessions that have a recording."},
    {"stored_bytes", NULL, "stored_bytes", "The size of those recordings."},
    {"free_bytes", NULL, "free_bytes", "Free space where they are kept."},
    {"quota_bytes", "quota", "max_bytes", "The limit on the size of all recordings; 0 for none."},
    {"quota_min_free_bytes", "quota", "min_free_bytes", "The floor of free space; 0 for none."},
};

// The result of a device's task is its status, as `status --json` prints it.
static const json_t *field_of(const struct device_task *device, const char *group, const char *field)
{
    const json_t *status = device->failed ? NULL : device->result;
    return json_object_get(group ? json_object_get(status, group) : status, field);
}

static void write_heading(FILE *out, const char *name, const char *help)
{
    fprintf(out, "# HELP perfd_%s %s\n# TYPE perfd_%s gauge\n", name, help, name);
}

static void write_label(FILE *out, const char *name, const char *value)
{
    char *printable = text_printable(value ? value : "");
    fprintf(out, "%s=\"", name);
    for (const char *next = printable; *next; next++)
        fprintf(out, "%s%c", *next == '"' || *next == '\\' ? "\\" : "", *next);
    fputc('"', out);
    free(printable);
}

static void begin_sample(FILE *out, const char *name, const struct device_task *device)
{
    fprintf(out, "perfd_%s{", name);
    write_label(out, "serial", device->serial);
}

static void write_sample(FILE *out, const char *name, const struct device_task *device, uint64_t value)
{
    begin_sample(out, name, device);
    fprintf(out, "} %" PRIu64 "\n", value);
}

static void write_info(FILE *out, const struct device_task *device)
{
    static const char *const labels[][2] = {
        {NULL, "version"}, {"device", "model"}, {"device", "build_fingerprint"}, {"device", "kernel"}};
    begin_sample(out, "info", device);
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        fputc(',', out);
        write_label(out, labels[i][1], json_string_value(field_of(device, labels[i][0], labels[i][1])));
    }
    fputs("} 1\n", out);
}

static void write_metrics(FILE *out, const struct scrape *scrape, const device_task_list *devices)
{
    if (scrape->uses_adb) {
        write_heading(out, "adb_up", "Whether the adb server answered.");
        fprintf(out, "perfd_adb_up %d\n", scrape->adb_is_up);
    }
    write_heading(out, "up", "Whether the device's daemon answered.");
    VEC_EACH (device, devices)
        write_sample(out, "up", *device, !(*device)->failed);
    write_heading(out, "info", "The daemon's release and its device.");
    VEC_EACH (device, devices)
        if (!(*device)->failed)
            write_info(out, *device);

    // A device that did not answer has no other figures: a 0 would say that its disk is full.
    for (size_t i = 0; i < COUNT_OF(gauges); i++) {
        write_heading(out, gauges[i].name, gauges[i].help);
        uint64_t unit = text_ends_with(gauges[i].field, "_ns") ? NS_PER_SECOND : 1;
        VEC_EACH (device, devices) {
            const json_t *value = field_of(*device, gauges[i].group, gauges[i].field);
            if (value)
                write_sample(out, gauges[i].name, *device,
                             json_is_true(value) + json_integer_value(value) / unit);
        }
    }
    if (!scrape->has_collector)
        return;
    // With no series, an alert on its age would be silent about a collector that has never worked.
    write_heading(out, "collected_timestamp_seconds",
                  "When the collector last had all the device's sessions; 0 if never.");
    VEC_EACH (device, devices)
        write_sample(out, "collected_timestamp_seconds", *device,
                     json_integer_value(json_object_get(scrape->completed, (*device)->serial)) /
                         NS_PER_SECOND);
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
        VEC_EACH (task, &tasks)
            if ((*task)->failed)
                print_note("%s: %s", (*task)->serial, (*task)->error.message);
        const char *path = flag_output(invocation);
        struct output_file *file = output_file_open_public(path ? path : "-", error);
        if (file)
            write_metrics(output_file_stream(file), &scrape, &tasks);
        written = file && output_file_commit(file, error);
        device_tasks_free(&tasks);
    }
    string_list_free(&scrape.serials);
    json_decref(scrape.completed);
    return written;
}

// perfctl status: how the daemon is doing, and what it can do.
#include "client/cli/json_fields.h"
#include "client/cli/message_json.h"
#include "client/cli/output_file.h"
#include "client/cli/print.h"
#include "client/cli/units.h"
#include "client/collect/collection.h"
#include "client/commands/commands.h"
#include "client/fleet/crew.h"
#include "client/fleet/fleet.h"
#include "client/fleet/metrics.h"
#include "client/transport/device.h"
#include "client/transport/locate.h"
#include "client/transport/requests.h"
#include "common/base/message.h"

static const struct flag status_flags[] = {
    {"prometheus", 0, NULL, "print metrics, in which a daemon that does not answer is perfd_up 0"},
    {"collected", 0, "DIR", "with --prometheus, expect each device that 'collect DIR' has seen"},
    {"output", 'o', "FILE", "with --prometheus, replace this file, all at once"},
    {0},
};

static const char *yes_or_no(bool value)
{
    return value ? "yes" : "no";
}

static void print_status(const Perfd__Welcome *welcome, const Perfd__Status *status)
{
    const Perfd__Device *device = welcome->device;
    const Perfd__Abilities *can = welcome->abilities;
    print_line(stdout, "perfd:    %s (protocol %u), pid %u, uid %u, up %s", welcome->version,
               welcome->protocol_version, status->pid, status->uid, format_duration(status->uptime_ns).text);
    print_line(stdout, "device:   %s, %s, Linux %s, %u CPUs", device->name, device->architecture,
               device->kernel, device->cpus);
    print_line(stdout, "sampling: %s; kernel frames: %s; whole system: %s; hardware events: %s; up to %s Hz",
               yes_or_no(can->sampling), yes_or_no(can->kernel_frames), yes_or_no(can->system_wide),
               yes_or_no(can->hardware_events), format_count(can->max_frequency).text);
    for (size_t i = 0; i < can->n_missing_sources; i++)
        print_line(stdout, "%-9s %s: %s", i ? "" : "missing:", can->missing_sources[i]->key,
                   can->missing_sources[i]->value);
    print_line(stdout, "sessions: %u running, %s in all", status->active_sessions,
               format_count(status->sessions).text);
    print_line(stdout, "schedules: %u with runs to come", status->schedules);
    print_line(stdout, "storage:  %s in %s, with %s free", format_size(status->stored_bytes).text,
               status->state_dir, format_size(status->free_bytes).text);
    print_line(stdout, "clients:  %u", status->clients);
}

static json_t *status_json(const struct connection *connection, const Perfd__Status *status)
{
    json_t *document = message_json(&connection_welcome(connection)->base);
    json_object_update_new(document, message_json(&status->base));
    return document;
}

// Takes over `connection`, which is NULL after a failure.
static bool show_status(struct connection *connection, bool json, struct error *error)
{
    Perfd__Status *status = connection ? request_status(connection, error) : NULL;
    bool answered = status;
    if (answered && json)
        print_json(status_json(connection, status));
    else if (answered)
        print_status(connection_welcome(connection), status);
    message_free(status);
    connection_close(connection);
    return answered;
}

// Only a look: starting a daemon would hide that it had died, and after a reboot would start it without root.
static bool probe_device(void *context, const char *serial, int *exit_status, struct error *error)
{
    (void)context;
    *exit_status = EXIT_SUCCESS;
    return show_status(device_connect(serial, DEVICE_LOOK, 0, error), true, error);
}

static bool probe_address(void *context, const char *address, int *exit_status, struct error *error)
{
    (void)context;
    *exit_status = EXIT_SUCCESS;
    return show_status(locate_address(address, error), true, error);
}

struct survey {
    string_list serials;
    json_t *swept; // by serial
    bool uses_adb, adb_is_up;
};

static void add_known_device(const char *serial, uint64_t swept_unix_ns, void *context)
{
    struct survey *survey = context;
    VEC_PUSH(&survey->serials, xstrdup(serial));
    set_number(survey->swept, serial, swept_unix_ns);
}

static bool add_known_devices(const char *folder, struct survey *survey, struct error *error)
{
    // The first scrape may come before the collector's first start.
    if (!collection_exists(folder)) {
        print_note("nothing has been collected in %s", folder);
        return true;
    }
    struct collection *collection = collection_open_to_read(folder, error);
    bool added = collection && collection_list_devices(collection, add_known_device, survey, error);
    collection_close(collection);
    return added;
}

static bool choose_devices(const struct invocation *invocation, struct survey *survey, struct error *error)
{
    const char *folder = flag_value(invocation, "collected");
    bool all = flag_given(invocation, "all-devices") || (folder && !flag_given(invocation, "serial"));
    if (!all && !flag_given(invocation, "serial")) {
        char *name = locate_name(invocation, &survey->uses_adb, error);
        if (!name)
            return false;
        VEC_PUSH(&survey->serials, name);
        if (!survey->uses_adb)
            return true;
    }
    survey->uses_adb = true;
    if (!fleet_check_flags(invocation, error) || (folder && !add_known_devices(folder, survey, error)))
        return false;
    if (folder && !all)
        string_list_free(&survey->serials);
    if (!(survey->adb_is_up = fleet_add_serials(invocation, all, &survey->serials, error)) &&
        !error_is(error, ERROR_USAGE))
        print_note("%s", error->message);
    return survey->adb_is_up || !error_is(error, ERROR_USAGE);
}

static bool write_metrics(const struct survey *survey, const crew_outcome_list *outcomes, const char *path,
                          struct error *error)
{
    device_metrics_list devices = {0};
    VEC_EACH (outcome, outcomes) {
        if (outcome->failed)
            print_note("%s: %s", outcome->serial, outcome->error.message);
        VEC_PUSH(&devices,
                 (struct device_metrics){
                     outcome->serial, outcome->failed ? NULL : json_loads(outcome->output.items, 0, NULL),
                     json_integer_value(json_object_get(survey->swept, outcome->serial))});
    }
    struct output_file *file = output_file_open(path ? path : "-", error);
    if (file)
        metrics_write(output_file_stream(file), &devices, survey->uses_adb ? &survey->adb_is_up : NULL);
    VEC_EACH (device, &devices)
        json_decref(device->status);
    VEC_FREE(&devices);
    return file && output_file_commit(file, error);
}

static bool export_metrics(const struct invocation *invocation, struct error *error)
{
    if (invocation->json)
        return FAIL(error, ERROR_USAGE, "give --prometheus or --json, not both");
    struct survey survey = {.swept = json_object()};
    struct crew_job job = {.limit_ns = FLEET_QUICK_LIMIT_NS};
    bool written = flag_duration(invocation, "device-timeout", &job.limit_ns, error) &&
                   choose_devices(invocation, &survey, error);
    if (written) {
        job.work = survey.uses_adb ? probe_device : probe_address;
        crew_outcome_list outcomes = crew_run(&survey.serials, &job);
        written = write_metrics(&survey, &outcomes, flag_value(invocation, "output"), error);
        crew_free_outcomes(&outcomes);
    }
    string_list_free(&survey.serials);
    json_decref(survey.swept);
    return written;
}

static bool run_status(struct invocation *invocation, struct error *error)
{
    if (flag_given(invocation, "prometheus"))
        return export_metrics(invocation, error);
    if (flag_given(invocation, "output") || flag_given(invocation, "collected"))
        return FAIL(error, ERROR_USAGE, "-o and --collected need --prometheus");
    return fleet_is_asked(invocation)
               ? fleet_run(invocation, error)
               : show_status(locate_daemon(invocation, error), invocation->json, error);
}

const struct command status_command = {
    .name = "status",
    .summary = "Show how the daemon is doing, and what it can record",
    .example = "perfctl --socket /run/perfd.sock status",
    .flags = {status_flags},
    .fleet = FLEET_ITSELF,
    .run = run_status,
};

#include "client/lab/survey.h"

#include "client/device/transport/device.h"
#include "client/device/transport/locate.h"
#include "client/device/transport/requests.h"
#include "client/lab/collection.h"
#include "client/lab/crew.h"
#include "client/lab/fleet.h"
#include "client/lab/metrics.h"
#include "client/os/output_file.h"
#include "client/text/json_fields.h"
#include "client/text/message_json.h"
#include "client/text/units.h"
#include "common/base/message.h"

struct survey {
    string_list serials;
    json_t *swept; // by serial
    bool is_named, uses_adb, adb_is_up, has_collector;
};

// Only a look: starting a daemon would hide that it had died, and after a reboot would start it without root.
static bool probe(void *context, const char *name, int *exit_status, struct error *error)
{
    const struct survey *survey = context;
    struct connection *connection = survey->uses_adb   ? device_connect(name, DEVICE_LOOK, 0, error)
                                    : survey->is_named ? locate_address(name, error)
                                                       : locate_on_this_machine(error);
    Perfd__Status *status = connection ? request_status(connection, error) : NULL;
    bool answered = status;
    if (answered)
        print_json(status_json(connection_welcome(connection), status));
    message_free(status);
    connection_close(connection);
    *exit_status = EXIT_SUCCESS;
    return answered;
}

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
        survey->is_named = locate_is_named(invocation);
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
    struct output_file *file = output_file_open_public(path ? path : "-", error);
    if (file)
        metrics_write(output_file_stream(file), &devices, survey->uses_adb ? &survey->adb_is_up : NULL,
                      survey->has_collector);
    VEC_EACH (device, &devices)
        json_decref(device->status);
    VEC_FREE(&devices);
    return file && output_file_commit(file, error);
}

bool survey_write_metrics(const struct invocation *invocation, struct error *error)
{
    if (invocation->json)
        return FAIL(error, ERROR_USAGE, "give --prometheus or --json, not both");
    struct survey survey = {.swept = json_object(), .has_collector = flag_given(invocation, "collected")};
    struct crew_job job = {.work = probe, .context = &survey, .limit_ns = FLEET_QUICK_LIMIT_NS};
    bool written = flag_duration(invocation, "device-timeout", &job.limit_ns, error) &&
                   choose_devices(invocation, &survey, error);
    if (written) {
        crew_outcome_list outcomes = crew_run(&survey.serials, &job);
        written = write_metrics(&survey, &outcomes, flag_output(invocation), error);
        crew_free_outcomes(&outcomes);
    }
    string_list_free(&survey.serials);
    json_decref(survey.swept);
    return written;
}

// perfctl collect: bring every ended session of many devices into a folder.
#include "client/device/transport/adb.h"
#include "client/lab/collector.h"
#include "client/lab/fleet.h"
#include "client/text/json_fields.h"
#include "client/text/layout.h"

#define DEFAULT_INTERVAL_NS (10 * NS_PER_SECOND)
#define MIN_INTERVAL_NS (100 * NS_PER_MS)

static const struct flag collect_flags[] = {
    {"follow", 0, NULL, "go on for ever, and bring perfd back after a reboot or a reflash"},
    {"interval", 0, "TIME", "with --follow, the time between visits to a device (default 10s)"},
    {"again", 0, NULL, "also take sessions that were collected before, unless DIR has them"},
    {"verify", 0, NULL, "collect nothing, but check DIR's files against their checksums"},
    {0},
};

struct audit {
    const char *folder;
    uint64_t checked;
    json_t *faults;
};

static void audit_session(const struct indexed_session *session, void *context)
{
    struct audit *audit = context;
    struct error error;
    audit->checked += session->file.bytes > 0;
    if (!session->file.bytes || stored_file_verify(audit->folder, session->id, session->file, &error))
        return;
    print_note("%s", error.message);
    json_t *fault = append_object(audit->faults);
    set_text(fault, "id", session->id);
    json_object_update_new(fault, error_json(&error));
}

static bool verify(struct invocation *invocation, const char *folder, struct error *error)
{
    if (flag_given(invocation, "follow") || flag_given(invocation, "again"))
        return FAIL(error, ERROR_USAGE,
                    "--verify collects nothing, so it cannot go with --follow or --again");
    struct audit audit = {.folder = folder, .faults = json_array()};
    struct collection *collection = collection_open_to_read(folder, error);
    bool read = collection &&
                collection_select(collection, &(struct session_choice){0}, audit_session, &audit, error);
    size_t faults = json_array_size(audit.faults);
    if (read && invocation->json)
        print_json(json_pack("{s:I,s:O}", "checked", (json_int_t)audit.checked, "faults", audit.faults));
    else if (read)
        print_line(stdout, "checked %s recording%s: %s missing or changed", format_count(audit.checked).text,
                   plural(audit.checked), format_count(faults).text);
    invocation->exit_status = faults ? EXIT_FAILURE : EXIT_SUCCESS;
    json_decref(audit.faults);
    collection_close(collection);
    return read;
}

static bool read_times(const struct invocation *invocation, uint64_t *interval_ns, struct error *error)
{
    uint64_t silence_ns = FLEET_QUICK_LIMIT_NS;
    if (!flag_duration(invocation, "device-timeout", &silence_ns, error) ||
        !flag_duration(invocation, "interval", interval_ns, error))
        return false;
    if (flag_given(invocation, "interval") && !flag_given(invocation, "follow"))
        return FAIL(error, ERROR_USAGE, "--interval needs --follow");
    adb_limit_silence(silence_ns);
    return *interval_ns >= MIN_INTERVAL_NS || FAIL(error, ERROR_USAGE, "--interval must be at least 100ms");
}

// A follower outlasts an adb server that is not there yet, but not one that is misnamed.
static bool choose_devices(const struct invocation *invocation, string_list *serials, struct error *error)
{
    bool follows = flag_given(invocation, "follow");
    bool all = flag_given(invocation, "all-devices") || !flag_given(invocation, "serial");
    if (!fleet_add_serials(invocation, all, serials, error) && (!follows || error_is(error, ERROR_USAGE)))
        return false;
    if (follows && all)
        string_list_free(serials);
    return follows || serials->count || FAIL(error, ERROR_UNREACHABLE, ADB_NO_DEVICE);
}

static bool run_collect(struct invocation *invocation, struct error *error)
{
    const char *folder = invocation->operands.items[0];
    if (!*folder)
        return FAIL(error, ERROR_USAGE, "the folder's name is empty");
    if (flag_given(invocation, "verify"))
        return verify(invocation, folder, error);

    string_list serials = {0};
    struct collector_options options = {&serials, flag_given(invocation, "again"), invocation->json,
                                        DEFAULT_INTERVAL_NS};
    struct collection *collection = NULL;
    bool ready =
        fleet_check_flags(invocation, error) && read_times(invocation, &options.interval_ns, error) &&
        (collection = collection_open_to_write(folder, error)) && choose_devices(invocation, &serials, error);
    if (ready && flag_given(invocation, "follow"))
        collector_follow(collection, &options);
    else if (ready && !collector_run_once(collection, &options))
        invocation->exit_status = EXIT_FAILURE;
    collection_close(collection);
    string_list_free(&serials);
    return ready;
}

const struct command collect_command = {
    .name = "collect",
    .operands = "DIR",
    .summary = "Bring each ended session of all adb devices into a folder, exactly once",
    .details =
        "DIR gets recordings/ID.perfd and an SQLite index, from which 'report' and 'diff' choose by label.\n"
        "It can be killed at any time, and goes on where it was. -s keeps to some devices.",
    .example = "perfctl collect /srv/perfd --follow",
    .flags = {collect_flags},
    .min_operands = 1,
    .max_operands = 1,
    .paths = PATHS_ALL,
    .fleet = FLEET_ITSELF,
    .run = run_collect,
};

#include "client/lab/fleet.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/device/transport/adb.h"
#include "client/lab/crew.h"
#include "client/os/ownership.h"
#include "client/os/system.h"
#include "client/text/print.h"
#include "client/text/units.h"

#define SLOW_LIMIT_NS (600 * NS_PER_SECOND)
#define DEFAULT_FOLDER "profiles"

struct fan_out {
    const struct invocation *invocation;
    bool follows;
    // It names a session, which only one device has: the others' not having it is no failure.
    bool searches, has_found;
    const char *folder; // for each device's recording, or NULL
};

bool fleet_is_asked(const struct invocation *invocation)
{
    size_t cursor = 0;
    const char *first = flag_next(invocation, "serial", &cursor);
    for (const char *serial; (serial = flag_next(invocation, "serial", &cursor));)
        if (strcmp(serial, first) != 0)
            return true;
    return flag_given(invocation, "all-devices");
}

bool fleet_check_flags(const struct invocation *invocation, struct error *error)
{
    if (flag_given(invocation, "socket") || flag_given(invocation, "local"))
        return FAIL(error, ERROR_USAGE, "this is for adb devices, so it cannot go with --socket or --local");
    size_t cursor = 0;
    for (const char *serial; (serial = flag_next(invocation, "serial", &cursor));)
        if (!*serial)
            return FAIL(error, ERROR_USAGE,
                        "a serial after -s is empty; 'perfctl devices' lists the serials");
    return true;
}

static int compare_serials(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

bool fleet_add_serials(const struct invocation *invocation, bool all, string_list *serials,
                       struct error *error)
{
    size_t cursor = 0, kept = 0;
    for (const char *serial; (serial = flag_next(invocation, "serial", &cursor));)
        VEC_PUSH(serials, xstrdup(serial));
    adb_device_list devices = {0};
    bool listed = adb_list_devices(true, &devices, error);
    for (size_t i = 0; all && i < devices.count; i++)
        VEC_PUSH(serials, xstrdup(devices.items[i].serial));
    adb_free_devices(&devices);

    VEC_SORT(serials, compare_serials);
    VEC_EACH (serial, serials)
        if (kept && strcmp(serials->items[kept - 1], *serial) == 0)
            free(*serial);
        else
            serials->items[kept++] = *serial;
    serials->count = kept;
    return listed;
}

// The command line as it would be for this one device. Free it with invocation_free.
static struct invocation narrow(const struct invocation *invocation, const char *serial)
{
    static const struct flag serial_flag = {.name = "serial"};
    struct invocation one = {.command = invocation->command, .json = invocation->json};
    VEC_EACH (given, &invocation->flags)
        if (strcmp(given->flag->name, "serial") != 0 && strcmp(given->flag->name, "all-devices") != 0)
            VEC_PUSH(&one.flags, *given);
    VEC_PUSH(&one.flags, (struct given_flag){&serial_flag, serial});
    VEC_EACH (operand, &invocation->operands)
        VEC_PUSH(&one.operands, *operand);
    VEC_RESERVE(&one.operands, 1)[one.operands.count] = NULL;
    return one;
}

static bool run_on_one(void *context, const char *serial, int *exit_status, struct error *error)
{
    static const struct flag output_flag = {.name = "output"}, default_flag = {.name = FLEET_DEFAULT_OUTPUT};
    const struct fan_out *fan_out = context;
    struct invocation one = narrow(fan_out->invocation, serial);
    char *path = fan_out->folder
                     ? system_path_for(fan_out->folder, serial, flag_given(&one, "repeat") ? "" : ".perfd")
                     : NULL;
    if (path && !flag_given(&one, "output"))
        VEC_PUSH(&one.flags, (struct given_flag){&default_flag, ""});
    if (path)
        VEC_PUSH(&one.flags, (struct given_flag){&output_flag, path});
    bool ran = one.command->run(&one, error);
    *exit_status = one.exit_status;
    invocation_free(&one);
    free(path);
    return ran;
}

static void print_followed(void *context, const char *serial, const char *line)
{
    const struct fan_out *fan_out = context;
    if (fan_out->invocation->json)
        print_json(device_result_json(serial, json_loads(line, 0, NULL)));
    else
        print_line(stdout, "%s: %s", serial, line);
    fflush(stdout);
}

// What is wrong with the command line is so for every device, and is said once.
static bool is_misuse(const struct crew_outcome *outcome)
{
    return outcome->failed && error_is(&outcome->error, ERROR_USAGE);
}

static bool lacks_session(const struct fan_out *fan_out, const struct crew_outcome *outcome)
{
    return fan_out->searches && outcome->failed && error_is(&outcome->error, ERROR_NOT_FOUND);
}

static void print_outcome(const struct fan_out *fan_out, const struct crew_outcome *outcome)
{
    bool json = fan_out->invocation->json;
    for (const char *line = outcome->output.items; !json && line && *line;) {
        int length = strcspn(line, "\n");
        print_line(stdout, "%s: %.*s", outcome->serial, length, line);
        line += length + (line[length] == '\n');
    }
    if (!json && !fan_out->follows && !outcome->failed && !outcome->exit_status && !outcome->output.count)
        print_line(stdout, "%s: done", outcome->serial);
    fflush(stdout);
    if (outcome->failed)
        print_note("%s: %s", outcome->serial, outcome->error.message);
    if (outcome->failed && json && fan_out->follows)
        print_json(crew_outcome_json(outcome));
}

static bool was_told_to_stop(const struct fan_out *fan_out, const struct crew_outcome *outcome)
{
    return fan_out->follows && outcome->failed &&
           (error_is(&outcome->error, CREW_INTERRUPTED) || ferror(stdout));
}

static void take_outcome(void *context, const struct crew_outcome *outcome)
{
    struct fan_out *fan_out = context;
    fan_out->has_found |= !outcome->failed;
    if (!is_misuse(outcome) && !lacks_session(fan_out, outcome) && !was_told_to_stop(fan_out, outcome))
        print_outcome(fan_out, outcome);
}

static bool conclude(const struct fan_out *fan_out, const crew_outcome_list *outcomes, int *exit_status,
                     struct error *error)
{
    VEC_EACH (outcome, outcomes)
        if (is_misuse(outcome) && !fan_out->has_found)
            return FAIL(error, ERROR_USAGE, "%s", outcome->error.message);
    json_t *entries = fan_out->invocation->json && !fan_out->follows ? json_array() : NULL;
    VEC_EACH (outcome, outcomes) {
        if ((lacks_session(fan_out, outcome) && fan_out->has_found) || was_told_to_stop(fan_out, outcome))
            continue;
        if (is_misuse(outcome) || lacks_session(fan_out, outcome))
            print_outcome(fan_out, outcome);
        if (outcome->failed || outcome->exit_status)
            *exit_status = EXIT_FAILURE;
        if (entries)
            json_array_append_new(entries, crew_outcome_json(outcome));
    }
    if (entries)
        print_json(entries);
    return true;
}

static bool check_command(const struct invocation *invocation, struct error *error)
{
    const char *output = flag_output(invocation);
    if (invocation->command->fleet == FLEET_REFUSED)
        return FAIL(error, ERROR_USAGE, "%s does not run on many devices at once; name at most one, with -s",
                    invocation->command->name);
    if (output && strcmp(output, "-") == 0)
        return FAIL(error, ERROR_USAGE, "many devices cannot share standard output; give -o a name");
    return fleet_check_flags(invocation, error);
}

static bool make_folder(const char *folder, bool *made, struct error *error)
{
    struct stat status;
    if (stat(folder, &status) == 0)
        return S_ISDIR(status.st_mode) ||
               FAIL(error, ERROR_USAGE, "with many devices, -o names a folder, which %s is not", folder);
    return (*made = ownership_make_folder(folder, PRIVATE_FOLDER_MODE)) || errno == EEXIST ||
           FAIL_ERRNO(error, "cannot create the folder %s", folder);
}

bool fleet_run(struct invocation *invocation, struct error *error)
{
    const struct command *command = invocation->command;
    struct fan_out fan_out = {
        .invocation = invocation,
        .follows = command->fleet == FLEET_FOLLOWS || flag_given(invocation, "interval"),
        .searches =
            (command->names_session && invocation->operands.count) || flag_given(invocation, "session"),
    };
    if (command->fleet == FLEET_RECORDS)
        fan_out.folder = flag_given(invocation, "output") ? flag_output(invocation) : DEFAULT_FOLDER;
    struct crew_job job = {run_on_one, fan_out.follows ? print_followed : NULL, take_outcome, &fan_out, 0};
    if (command->fleet == FLEET_QUICK || command->fleet == FLEET_ITSELF)
        job.limit_ns = FLEET_QUICK_LIMIT_NS;
    else if (command->fleet == FLEET_SLOW)
        job.limit_ns = SLOW_LIMIT_NS;

    string_list serials = {0};
    bool made_folder = false;
    bool ran = check_command(invocation, error) &&
               flag_duration(invocation, "device-timeout", &job.limit_ns, error) &&
               fleet_add_serials(invocation, flag_given(invocation, "all-devices"), &serials, error) &&
               (serials.count || FAIL(error, ERROR_UNREACHABLE, ADB_NO_DEVICE)) &&
               (!fan_out.folder || make_folder(fan_out.folder, &made_folder, error));
    if (ran) {
        crew_outcome_list outcomes = crew_run(&serials, &job);
        ran = conclude(&fan_out, &outcomes, &invocation->exit_status, error);
        crew_free_outcomes(&outcomes);
    }
    if (made_folder)
        rmdir(fan_out.folder); // only if it is empty
    string_list_free(&serials);
    return ran;
}

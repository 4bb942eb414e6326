#include "client/lab/fleet.h"

#include <errno.h>
#include <string.h>

#include "client/device/transport/adb.h"
#include "client/lab/command_share.h"
#include "client/os/files.h"
#include "client/os/interrupts.h"
#include "client/os/ownership.h"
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

// What is wrong with the command line is so for every device, and is said once.
static bool is_misuse(const struct device_task *task)
{
    return task->failed && error_is(&task->error, ERROR_USAGE);
}

static bool lacks_session(const struct fan_out *fan_out, const struct device_task *task)
{
    return fan_out->searches && task->failed && error_is(&task->error, ERROR_NOT_FOUND);
}

static void print_outcome(const struct fan_out *fan_out, const struct device_task *task)
{
    const struct command_share *share = task->context;
    bool json = fan_out->invocation->json;
    for (const char *line = share->output.items; !json && line && *line;) {
        int length = strcspn(line, "\n");
        print_line(stdout, "%s: %.*s", task->serial, length, line);
        line += length + (line[length] == '\n');
    }
    if (!json && !fan_out->follows && !task->failed && !share->exit_status && !share->output.count)
        print_line(stdout, "%s: done", task->serial);
    fflush(stdout);
    if (task->failed)
        print_note("%s: %s", task->serial, task->error.message);
    if (task->failed && json && fan_out->follows)
        device_print_entry(command_share_json(task));
}

static bool was_told_to_stop(const struct fan_out *fan_out, const struct device_task *task)
{
    return fan_out->follows && task->failed && (error_is(&task->error, SHARE_INTERRUPTED) || ferror(stdout));
}

static void finish_share(struct device_task *task)
{
    command_share_finish(task);
    struct fan_out *fan_out = ((struct command_share *)task->context)->context;
    fan_out->has_found |= !task->failed;
    if (!is_misuse(task) && !lacks_session(fan_out, task) && !was_told_to_stop(fan_out, task))
        print_outcome(fan_out, task);
}

static bool conclude(const struct fan_out *fan_out, const device_task_list *tasks, int *exit_status,
                     struct error *error)
{
    VEC_EACH (task, tasks)
        if (is_misuse(*task) && !fan_out->has_found)
            return FAIL(error, ERROR_USAGE, "%s", (*task)->error.message);
    json_t *entries = fan_out->invocation->json && !fan_out->follows ? json_array() : NULL;
    VEC_EACH (each, tasks) {
        const struct device_task *task = *each;
        const struct command_share *share = task->context;
        if ((lacks_session(fan_out, task) && fan_out->has_found) || was_told_to_stop(fan_out, task))
            continue;
        if (is_misuse(task) || lacks_session(fan_out, task))
            print_outcome(fan_out, task);
        if (task->failed || share->exit_status)
            *exit_status = EXIT_FAILURE;
        if (entries)
            json_array_append_new(entries, command_share_json(task));
    }
    if (entries)
        print_json(entries);
    return true;
}

static bool run_shares(struct fan_out *fan_out, const string_list *serials, uint64_t limit_ns,
                       int *exit_status, struct error *error)
{
    static const struct device_job job = {command_share_relay, command_share_stop, finish_share};
    struct command_share *shares = xcalloc(serials->count, sizeof *shares);
    device_task_list tasks = {0};
    interrupts_catch();
    for (size_t i = 0; i < serials->count; i++) {
        shares[i] = (struct command_share){fan_out->invocation, fan_out->follows, .context = fan_out};
        command_share_begin(device_tasks_add(&tasks, &job, serials->items[i], &shares[i]), fan_out->folder);
    }
    device_tasks_run(&tasks, limit_ns);
    bool ran = conclude(fan_out, &tasks, exit_status, error);
    device_tasks_free(&tasks);
    for (size_t i = 0; i < serials->count; i++)
        VEC_FREE(&shares[i].output);
    free(shares);
    return ran;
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
    enum file_kind kind = file_status(folder).kind;
    if (kind != FILE_MISSING)
        return kind == FILE_FOLDER ||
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
    uint64_t limit_ns = 0;
    if (command->fleet == FLEET_QUICK || command->fleet == FLEET_ITSELF)
        limit_ns = FLEET_QUICK_LIMIT_NS;
    else if (command->fleet == FLEET_SLOW)
        limit_ns = SLOW_LIMIT_NS;

    string_list serials = {0};
    bool made_folder = false;
    bool ran = check_command(invocation, error) &&
               flag_duration(invocation, "device-timeout", &limit_ns, error) &&
               fleet_add_serials(invocation, flag_given(invocation, "all-devices"), &serials, error) &&
               (serials.count || FAIL(error, ERROR_UNREACHABLE, ADB_NO_DEVICE)) &&
               (!fan_out.folder || make_folder(fan_out.folder, &made_folder, error));
    ran = ran && run_shares(&fan_out, &serials, limit_ns, &invocation->exit_status, error);
    if (made_folder)
        file_remove_folder_if_empty(fan_out.folder);
    string_list_free(&serials);
    return ran;
}

#include "client/device/repeating.h"

#include <errno.h>
#include <string.h>

#include "client/device/saving.h"
#include "client/formats/perfd/perfd_file.h"
#include "client/os/files.h"
#include "client/os/interrupts.h"
#include "client/os/ownership.h"
#include "client/os/system.h"
#include "client/text/layout.h"
#include "client/text/print.h"
#include "common/base/io.h"

enum {
    MAX_RUNS = 1000
};

static const char *folder_of(const struct invocation *invocation)
{
    const char *output = flag_output(invocation);
    return output ? output : DEFAULT_RUNS_FOLDER;
}

// Runs of two builds in one folder would be taken for one noisy group.
static bool check_folder(const struct invocation *invocation, struct error *error)
{
    const char *folder = folder_of(invocation);
    enum file_kind kind = file_status(folder).kind;
    if (strcmp(folder, "-") == 0 || (kind != FILE_MISSING && kind != FILE_FOLDER))
        return FAIL(error, ERROR_USAGE, "with --repeat, -o names a folder, which %s is not", folder);
    string_list earlier = system_list(folder, "*" PERFD_EXTENSION);
    size_t count = earlier.count;
    string_list_free(&earlier);
    return !count || flag_given(invocation, "append") ||
           FAIL(error, ERROR_USAGE,
                "%s already has %zu recording%s; name another folder, or add to it with --append", folder,
                count, plural(count));
}

bool repeating_check(const struct invocation *invocation, struct error *error)
{
    if (!flag_given(invocation, "repeat"))
        return !flag_given(invocation, "append") || FAIL(error, ERROR_USAGE, "--append needs --repeat");
    if (flag_given(invocation, "request-key"))
        return FAIL(error, ERROR_USAGE,
                    "a request key stands for one session, so it cannot go with --repeat");
    if (!invocation->operands.count && !flag_given(invocation, "duration") &&
        !flag_given(invocation, "drive"))
        return FAIL(error, ERROR_USAGE,
                    "--repeat needs something to end each run: --duration, --drive, or a command");
    uint64_t count;
    return flag_number(invocation, "repeat", 1, MAX_RUNS, &count, error) && check_folder(invocation, error);
}

static char *next_path(const char *folder, unsigned *number)
{
    size_t length = strlen(folder);
    for (;;) {
        char *path = xasprintf("%s%srun-%03u" PERFD_EXTENSION, folder,
                               length && folder[length - 1] == '/' ? "" : "/", ++*number);
        if (file_status_of_link(path).kind == FILE_MISSING)
            return path;
        free(path);
    }
}

// Returns why the run is not like the others, which the caller frees, or NULL.
static char *find_fault(const struct invocation *invocation, const json_t *run)
{
    const char *state = json_string_value(json_object_get(run, "state"));
    const char *reason = json_string_value(json_object_get(run, "reason"));
    json_int_t status = json_integer_value(json_object_get(run, "command_status"));
    bool ended_by_perfctl = flag_given(invocation, "duration") && strcmp(reason, "duration") == 0;
    if (interrupts_take())
        return xstrdup("was interrupted");
    if (strcmp(state, "done") != 0)
        return xasprintf("ended early: %s", json_string_value(json_object_get(run, "message")));
    return status && !ended_by_perfctl ? xasprintf("had a command that ended with status %d", (int)status)
                                       : NULL;
}

static bool keep_if_whole(const struct invocation *invocation, const json_t *run, const char *path,
                          uint64_t number, struct error *error)
{
    char *fault = find_fault(invocation, run);
    if (!fault)
        return true;
    char *name = xasprintf("%s.failed", path);
    struct destination aside;
    bool moved = destination_choose(&aside, name, DESTINATION_RUN, error) && aside.target &&
                 destination_take(&aside, path);
    error_set(error, ERROR_INVALID, "run %u %s; it is set aside as %s, and any before it are kept",
              (unsigned)number, fault, moved ? aside.path : path);
    destination_free(&aside);
    free(name);
    free(fault);
    return false;
}

static void print_run(const json_t *run, const char *path, uint64_t number, uint64_t count)
{
    json_t *problem = json_array_get(json_object_get(json_object_get(run, "quality"), "problems"), 0);
    uint64_t samples = json_integer_value(json_object_get(run, "samples"));
    print_note("run %u of %u: %s, %s sample%s%s%s", (unsigned)number, (unsigned)count, path,
               format_count(samples).text, plural(samples), problem ? "; NOT TRUSTED: " : "",
               problem ? json_string_value(problem) : "");
}

// Several may add to a folder at once, but one that took it for empty must have it alone.
static bool lock_folder(const struct invocation *invocation, int *lock, struct error *error)
{
    const char *folder = folder_of(invocation);
    *lock = file_open_folder(folder);
    if (!file_lock(*lock, flag_given(invocation, "append") ? LOCK_SHARED : LOCK_EXCLUSIVE) &&
        errno == EWOULDBLOCK)
        return FAIL(error, ERROR_BUSY,
                    "another perfctl is writing to %s; name another folder, or give both --append", folder);
    return check_folder(invocation, error);
}

bool repeating_run(struct invocation *invocation, run_recorder *record, struct error *error)
{
    const char *folder = folder_of(invocation);
    uint64_t count = 0;
    if (!flag_number(invocation, "repeat", 1, MAX_RUNS, &count, error))
        return false;
    bool made = ownership_make_folder(folder, PRIVATE_FOLDER_MODE);
    if (!made && errno != EEXIST)
        return FAIL_ERRNO(error, "cannot create the folder %s", folder);

    int lock;
    if (!lock_folder(invocation, &lock, error)) {
        io_close(&lock);
        return false;
    }
    json_t *runs = json_array();
    bool whole = true;
    unsigned last_file = 0;
    for (uint64_t number = 1; whole && number <= count; number++) {
        char *path = next_path(folder, &last_file);
        json_t *run = NULL;
        struct destination destination;
        whole = saving_choose(&destination, path, DESTINATION_RUN, invocation->json, error) &&
                record(invocation, &destination, number > 1, &run, error) &&
                keep_if_whole(invocation, run, destination.path, number, error);
        if (whole)
            print_run(run, destination.path, number, count);
        destination_free(&destination);
        json_array_append_new(runs, run);
        free(path);
    }
    if (!whole && made && file_lock(lock, LOCK_EXCLUSIVE))
        file_remove_folder_if_empty(folder);
    io_close(&lock);
    if (whole && invocation->json)
        print_json(json_pack("{s:o,s:O}", "folder", json_text(folder), "runs", runs));
    else if (whole)
        print_line(invocation->operands.count ? stderr : stdout,
                   "Wrote %u run%s to %s; 'perfctl diff' compares two such folders", (unsigned)count,
                   plural(count), folder);
    json_decref(runs);
    return whole;
}

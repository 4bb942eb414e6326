#include "client/device/deployment.h"

#include <string.h>

#include "client/device/transport/device.h"
#include "client/device/transport/locate.h"
#include "client/device/transport/pushed.h"
#include "client/device/transport/requests.h"
#include "client/os/files.h"
#include "client/os/interrupts.h"
#include "client/os/linux/pushed_daemon.h"
#include "client/os/ownership.h"
#include "client/os/sockets.h"
#include "client/os/system.h"
#include "client/text/print.h"
#include "common/base/clock.h"
#include "common/base/environment.h"
#include "common/base/io.h"
#include "common/base/memory.h"
#include "common/base/message.h"
#include "common/base/program.h"
#include "common/base/text.h"

enum {
    POLL_MS = 20,
    SESSION_POLL_MS = 500,
    START_TIMEOUT_SECONDS = 60,
    STOP_TIMEOUT_SECONDS = 30,
    ABANDONED_AFTER_SECONDS = 24 * 60 * 60,
};

// An app at the default address does not count: the daemon then takes another.
static bool daemon_answers(void)
{
    int fd = socket_connect_trusted(NULL).fd;
    bool answers = fd >= 0;
    io_close(&fd);
    return answers;
}

// A daemon that does not answer may still be recording.
static unsigned count_sessions(void)
{
    if (!pushed_daemon_is_running())
        return 0;
    struct error ignored;
    struct connection *connection = locate_default(&ignored);
    Perfd__Status *status = connection ? request_status(connection, &ignored) : NULL;
    unsigned count = status ? status->active_sessions : pushed_daemon_count_recorders();
    message_free(status);
    connection_close(connection);
    return count;
}

static bool wait_for_sessions(struct error *error)
{
    unsigned count = count_sessions();
    if (count)
        print_note("waiting for %u running session%s to end; --force interrupts instead", count,
                   count == 1 ? "" : "s");
    for (; count && !interrupts_take(); count = count_sessions())
        system_sleep_ms(SESSION_POLL_MS);
    // adbd hangs up on a shell whose client has gone.
    return !interrupts_take() ||
           FAIL(error, ERROR_BUSY, "the installation was interrupted, and changed nothing");
}

static bool check_may_stop(struct error *error)
{
    return pushed_daemon_may_be_stopped() ||
           FAIL(error, ERROR_PERMISSION, "perfd runs as root, and adb does not; run 'adb root' first");
}

static bool stop_daemon(struct error *error)
{
    for (int tries = 0; tries < 2 && pushed_daemon_stop(tries > 0); tries++) {
        uint64_t deadline = monotonic_ns() + STOP_TIMEOUT_SECONDS * NS_PER_SECOND;
        while ((pushed_daemon_is_running() || daemon_answers()) && monotonic_ns() < deadline)
            system_sleep_ms(POLL_MS);
    }
    return !pushed_daemon_is_running() || FAIL(error, ERROR_BUSY, "perfd does not stop; reboot the device");
}

// The first root daemon takes over shell's sessions.
static bool prepare_state(struct error *error)
{
    bool root = ownership_is_root();
    if (root && file_exists(PUSHED_SHELL_STATE) && !file_exists(PUSHED_ROOT_STATE) &&
        (!file_rename(PUSHED_SHELL_STATE, PUSHED_ROOT_STATE) || !system_sync_path(PUSHED_FOLDER)))
        return FAIL_ERRNO(error, "cannot hand " PUSHED_SHELL_STATE " to root");
    if (root && !pushed_daemon_give_state_to_root())
        return FAIL_ERRNO(error, "cannot hand " PUSHED_ROOT_STATE " to root");
    if (!root && file_exists(PUSHED_ROOT_STATE))
        print_note("the sessions of perfd as root are kept, but out of reach until 'adb root' and 'perfctl "
                   "install'");
    else if (root && file_exists(PUSHED_SHELL_STATE))
        print_note(
            "the sessions that perfd recorded as shell since it was last root are kept apart, for when "
            "it is shell again");
    return true;
}

static bool start_daemon(struct error *error)
{
    if (!prepare_state(error))
        return false;
    int pid = pushed_daemon_start();
    if (pid < 0)
        return FAIL_ERRNO(error, "cannot start perfd");

    uint64_t deadline = monotonic_ns() + START_TIMEOUT_SECONDS * NS_PER_SECOND;
    for (; !pushed_daemon_has_exited(pid) && monotonic_ns() < deadline; system_sleep_ms(POLL_MS)) {
        if (daemon_answers()) {
            system_sync_path(PUSHED_FOLDER);
            print_note("started perfd on the device, as %s", ownership_is_root() ? "root" : "shell");
            return true;
        }
    }
    char log[512];
    io_read_text(log, sizeof log, PUSHED_LOG);
    return FAIL(error, ERROR_IO, "perfd did not start; " PUSHED_LOG " says: %s", log);
}

// One change at a time. The lock lasts until this process exits.
static bool lock_folder(struct error *error)
{
    int fd = file_open_folder(PUSHED_FOLDER);
    if (fd < 0)
        return FAIL_ERRNO(error, "cannot open " PUSHED_FOLDER);
    if (!file_lock(fd, LOCK_EXCLUSIVE)) {
        print_note("waiting for another installation to finish");
        if (!file_lock(fd, LOCK_EXCLUSIVE_WAITING))
            return FAIL_ERRNO(error, "cannot lock " PUSHED_FOLDER);
    }
    // The folder stays shell's, for the time after `adb root`.
    return !ownership_is_root() || pushed_daemon_give_to_shell(fd) ||
           FAIL_ERRNO(error, "cannot give " PUSHED_FOLDER " to shell");
}

static bool move_into_place(const char *folder, const char *destination, struct error *error)
{
    char *path = xasprintf("%s/%s", folder, text_basename(destination));
    bool moved = (ownership_let_all_run(path) && system_sync_path(path) && file_rename(path, destination) &&
                  system_sync_path(PUSHED_FOLDER) && system_sync_path(PUSHED_FOLDER "/..")) ||
                 FAIL_ERRNO(error, "cannot move %s into place", path);
    free(path);
    return moved;
}

static bool check_runs(const char *folder, struct error *error)
{
    char *path = xasprintf("%s/perfd", folder);
    bool runs = false;
    char *output = program_run((char *[]){path, "--version", NULL}, &runs, error);
    if (!runs)
        error_set(error, ERROR_UNSUPPORTED, "the new perfd does not run (%s), so nothing was changed",
                  output ? output : error->message);
    free(output);
    free(path);
    return runs;
}

static bool is_installed_already(const char *folder)
{
    if (strcmp(folder, PUSHED_FOLDER) == 0)
        return true;
    struct error ignored;
    char *ours = pushed_fingerprint(folder, &ignored), *theirs = pushed_fingerprint(PUSHED_FOLDER, &ignored);
    bool same = ours && theirs && strcmp(ours, theirs) == 0;
    free(ours);
    free(theirs);
    return same;
}

static bool check_none_by_hand(struct error *error)
{
    return pushed_daemon_is_running() || !daemon_answers() ||
           FAIL(error, ERROR_BUSY,
                "a perfd that perfctl did not start is listening at " ADDRESS_DEFAULT
                "; stop that one first");
}

static const char *install_from(const char *folder, bool force, struct error *error)
{
    if (!lock_folder(error) || !check_none_by_hand(error))
        return NULL;
    interrupts_catch();
    bool same = is_installed_already(folder), running = pushed_daemon_is_running(),
         had_one = file_exists(PUSHED_PERFD);
    if (same && running && !pushed_daemon_could_become_root())
        return "unchanged";
    if (!check_may_stop(error) || !(same || check_runs(folder, error)) ||
        !(force || wait_for_sessions(error)) || !stop_daemon(error))
        return NULL;
    if (!same &&
        !(move_into_place(folder, PUSHED_PERFD, error) && move_into_place(folder, PUSHED_PERFCTL, error)))
        return NULL;
    if (!start_daemon(error))
        return NULL;
    return same ? (running ? "restarted" : "started") : (had_one ? "upgraded" : "installed");
}

// Besides this one's own folder, those of installations that lost their cable.
static void remove_incoming(const char *own)
{
    string_list found = system_list(PUSHED_FOLDER, text_basename(PUSHED_INCOMING "*"));
    for (size_t i = 0; i < found.count; i++) {
        if (strcmp(found.items[i], own) == 0 ||
            file_status_of_link(found.items[i]).modified_unix_ns + ABANDONED_AFTER_SECONDS * NS_PER_SECOND <
                unix_ns())
            system_remove_tree(found.items[i]);
    }
    string_list_free(&found);
}

const char *deployment_install(bool force, struct error *error)
{
    char *folder = system_installation_folder();
    const char *action = NULL;
    if (strcmp(folder, PUSHED_FOLDER) == 0 || text_starts_with(folder, PUSHED_INCOMING))
        action = install_from(folder, force, error);
    else
        error_set(error, ERROR_USAGE,
                  "to install on the device itself, put perfd and perfctl in " PUSHED_FOLDER
                  ", and run that perfctl");
    remove_incoming(folder);
    free(folder);
    return action;
}

const char *deployment_start(struct error *error)
{
    if (!file_exists(PUSHED_PERFD)) {
        error_set(error, ERROR_NOT_FOUND, "perfd is not installed");
        return NULL;
    }
    // Before the lock, which an installation holds while it waits for sessions.
    if (pushed_daemon_is_running() && !pushed_daemon_could_become_root())
        return "unchanged";
    if (count_sessions()) {
        print_note("perfd stays shell while it has running sessions; 'perfctl install' makes it root");
        return "unchanged";
    }
    if (!lock_folder(error))
        return NULL;
    if (pushed_daemon_is_running() ? !pushed_daemon_could_become_root() : daemon_answers())
        return "unchanged";
    interrupts_catch();
    return stop_daemon(error) && start_daemon(error) ? "started" : NULL;
}

static bool check_removable(bool force, struct error *error)
{
    if (!ownership_is_root() && file_exists(PUSHED_ROOT_STATE))
        return FAIL(error, ERROR_PERMISSION,
                    "perfd has run as root, and shell cannot delete its files; run 'adb root' first");
    unsigned count = force ? 0 : count_sessions();
    return count == 0 ||
           FAIL(error, ERROR_BUSY, "perfd has %u running session%s; stop %s first, or add --force", count,
                count == 1 ? "" : "s", count == 1 ? "it" : "them");
}

const char *deployment_uninstall(bool force, struct error *error)
{
    if (!file_exists(PUSHED_FOLDER))
        return "absent";
    if (!lock_folder(error) || !check_removable(force, error))
        return NULL;
    interrupts_catch();
    return stop_daemon(error) &&
                   (system_remove_tree(PUSHED_FOLDER) || FAIL_ERRNO(error, "cannot delete " PUSHED_FOLDER))
               ? "removed"
               : NULL;
}

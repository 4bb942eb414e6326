#include "client/device/deployment.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/device/transport/device.h"
#include "client/device/transport/locate.h"
#include "client/device/transport/pushed.h"
#include "client/device/transport/requests.h"
#include "client/os/installation.h"
#include "client/os/interrupts.h"
#include "client/os/system.h"
#include "client/text/print.h"
#include "common/base/clock.h"
#include "common/base/environment.h"
#include "common/base/io.h"
#include "common/base/memory.h"
#include "common/base/message.h"
#include "common/base/program.h"
#include "common/base/text.h"
#include "common/base/trusted_socket.h"

#define LOG PUSHED_FOLDER "/perfd.log"
// The daemon's standard input, on which it holds a lock. The kernel tells who has that, so no pid is stale.
#define RUNNING PUSHED_FOLDER "/running"
// Shell cannot use what root has written, so each has a place.
#define SHELL_STATE PUSHED_FOLDER "/state"
#define ROOT_STATE PUSHED_FOLDER "/root-state"

enum {
    POLL_MS = 20,
    SESSION_POLL_MS = 500,
    START_TIMEOUT_SECONDS = 60,
    STOP_TIMEOUT_SECONDS = 30,
    ABANDONED_AFTER_SECONDS = 24 * 60 * 60,
};

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

// An app at the default address does not count: the daemon then takes another.
static bool daemon_answers(void)
{
    struct trusted_socket found;
    bool answers = trusted_socket_find_default(&found);
    io_close(&found.fd);
    return answers;
}

// 0 if the pushed daemon is not running. An app could lock the file for reading, so only a writer counts.
static pid_t daemon_pid(void)
{
    struct flock lock = {.l_type = F_RDLCK};
    int fd = open(RUNNING, O_RDONLY | O_CLOEXEC);
    bool held = fd >= 0 && fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    io_close(&fd);
    return held && lock.l_pid > 0 ? lock.l_pid : 0;
}

static bool could_become_root(void)
{
    struct stat status;
    return geteuid() == 0 && stat(RUNNING, &status) == 0 && status.st_uid != 0;
}

static unsigned count_children(pid_t parent)
{
    unsigned count = 0;
    string_list found = system_list("/proc", "[0-9]*");
    for (size_t i = 0; i < found.count; i++) {
        // "PID (NAME) STATE PARENT ..."
        char text[256];
        const char *end =
            io_read_text(text, sizeof text, "%s/stat", found.items[i]) ? strrchr(text, ')') : NULL;
        count += end && strlen(end) > 4 && strtol(end + 4, NULL, 10) == parent;
    }
    string_list_free(&found);
    return count;
}

// A daemon of another protocol version cannot be asked, but its recorders are its children.
static unsigned count_sessions(void)
{
    pid_t pid = daemon_pid();
    if (!pid)
        return 0;
    struct error ignored;
    struct connection *connection = locate_default(&ignored);
    Perfd__Status *status = connection ? request_status(connection, &ignored) : NULL;
    unsigned count = status ? status->active_sessions : count_children(pid);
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
        poll(NULL, 0, SESSION_POLL_MS);
    // adbd hangs up on a shell whose client has gone.
    return !interrupts_take() ||
           FAIL(error, ERROR_BUSY, "the installation was interrupted, and changed nothing");
}

static bool check_may_stop(struct error *error)
{
    pid_t pid = daemon_pid();
    return !pid || kill(pid, 0) == 0 || errno != EPERM ||
           FAIL(error, ERROR_PERMISSION, "perfd runs as root, and adb does not; run 'adb root' first");
}

static bool stop_daemon(struct error *error)
{
    const int signals[] = {SIGTERM, SIGKILL};
    pid_t pid;
    for (size_t i = 0; i < COUNT_OF(signals) && (pid = daemon_pid()); i++) {
        kill(pid, signals[i]);
        uint64_t deadline = monotonic_ns() + STOP_TIMEOUT_SECONDS * NS_PER_SECOND;
        while ((daemon_pid() || daemon_answers()) && monotonic_ns() < deadline)
            poll(NULL, 0, POLL_MS);
    }
    return !daemon_pid() || FAIL(error, ERROR_BUSY, "perfd does not stop; reboot the device");
}

static int give_to_root(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return lchown(path, 0, 0);
}

// The first root daemon takes over shell's sessions.
static bool prepare_state(struct error *error)
{
    bool root = geteuid() == 0;
    if (root && exists(SHELL_STATE) && !exists(ROOT_STATE) &&
        (rename(SHELL_STATE, ROOT_STATE) < 0 || !system_sync_path(PUSHED_FOLDER)))
        return FAIL_ERRNO(error, "cannot hand " SHELL_STATE " to root");
    struct stat status;
    if (root && lstat(ROOT_STATE, &status) == 0 && status.st_uid != 0 &&
        nftw(ROOT_STATE, give_to_root, 4, FTW_DEPTH | FTW_PHYS) != 0)
        return FAIL_ERRNO(error, "cannot hand " ROOT_STATE " to root");
    if (!root && exists(ROOT_STATE))
        print_note("the sessions of perfd as root are kept, but out of reach until 'adb root' and 'perfctl "
                   "install'");
    else if (root && exists(SHELL_STATE))
        print_note(
            "the sessions that perfd recorded as shell since it was last root are kept apart, for when "
            "it is shell again");
    return true;
}

static bool open_as(int fd, const char *path, int flags, mode_t mode)
{
    int opened = open(path, flags, mode);
    return opened >= 0 && dup2(opened, fd) == fd && close(opened) == 0;
}

// When adbd restarts, init kills its whole cgroup. Only root may leave it; the second path is older
// releases'.
static void leave_adbd_cgroup(void)
{
    static const char *const roots[] = {"/sys/fs/cgroup/cgroup.procs", "/acct/cgroup.procs"};
    for (size_t i = 0; geteuid() == 0 && i < COUNT_OF(roots); i++) {
        int fd = open(roots[i], O_WRONLY | O_CLOEXEC);
        if (fd >= 0)
            dprintf(fd, "%d", getpid());
        io_close(&fd);
    }
}

// It keeps nothing of adb's shell: not its session, which is hung up on, nor its streams, which adbd waits
// for.
static _Noreturn void become_daemon(void)
{
    char *state = geteuid() == 0 ? ROOT_STATE : SHELL_STATE;
    umask(022);
    leave_adbd_cgroup();
    if (setsid() >= 0 && chdir("/") == 0 &&
        open_as(STDERR_FILENO, LOG, O_WRONLY | O_CREAT | O_APPEND, 0600) &&
        (geteuid() != 0 || fchown(STDERR_FILENO, ANDROID_SHELL_UID, ANDROID_SHELL_UID) == 0) &&
        dup2(STDERR_FILENO, STDOUT_FILENO) >= 0 && open_as(STDIN_FILENO, RUNNING, O_RDWR | O_CREAT, 0644) &&
        fcntl(STDIN_FILENO, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0)
        execv(PUSHED_PERFD, (char *[]){"perfd", "--state-dir", state, NULL});
    perror("cannot run " PUSHED_PERFD);
    _exit(EXIT_FAILURE);
}

static bool start_daemon(struct error *error)
{
    // These may be another user's.
    unlink(RUNNING);
    rename(LOG, LOG ".old");
    if (!prepare_state(error))
        return false;
    pid_t pid = fork();
    if (pid < 0)
        return FAIL_ERRNO(error, "cannot start perfd");
    if (pid == 0)
        become_daemon();

    uint64_t deadline = monotonic_ns() + START_TIMEOUT_SECONDS * NS_PER_SECOND;
    for (; waitpid(pid, NULL, WNOHANG) == 0 && monotonic_ns() < deadline; poll(NULL, 0, POLL_MS)) {
        if (daemon_answers()) {
            system_sync_path(PUSHED_FOLDER);
            print_note("started perfd on the device, as %s", geteuid() == 0 ? "root" : "shell");
            return true;
        }
    }
    char log[512];
    io_read_text(log, sizeof log, LOG);
    return FAIL(error, ERROR_IO, "perfd did not start; " LOG " says: %s", log);
}

// One change at a time. The lock lasts until this process exits.
static bool lock_folder(struct error *error)
{
    int fd = open(PUSHED_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return FAIL_ERRNO(error, "cannot open " PUSHED_FOLDER);
    if (flock(fd, LOCK_EX | LOCK_NB) < 0) {
        print_note("waiting for another installation to finish");
        if (flock(fd, LOCK_EX) < 0)
            return FAIL_ERRNO(error, "cannot lock " PUSHED_FOLDER);
    }
    // The folder stays shell's, for the time after `adb root`.
    return geteuid() != 0 ||
           (fchown(fd, ANDROID_SHELL_UID, ANDROID_SHELL_UID) == 0 && fchmod(fd, 0755) == 0) ||
           FAIL_ERRNO(error, "cannot give " PUSHED_FOLDER " to shell");
}

static bool move_into_place(const char *folder, const char *destination, struct error *error)
{
    char *path = xasprintf("%s/%s", folder, text_basename(destination));
    bool moved = (chmod(path, 0755) == 0 && system_sync_path(path) && rename(path, destination) == 0 &&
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
    return daemon_pid() || !daemon_answers() ||
           FAIL(error, ERROR_BUSY,
                "a perfd that perfctl did not start is listening at " ADDRESS_DEFAULT
                "; stop that one first");
}

static const char *install_from(const char *folder, bool force, struct error *error)
{
    if (!lock_folder(error) || !check_none_by_hand(error))
        return NULL;
    interrupts_catch();
    bool same = is_installed_already(folder), running = daemon_pid(), had_one = exists(PUSHED_PERFD);
    if (same && running && !could_become_root())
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
        struct stat status;
        if (strcmp(found.items[i], own) == 0 ||
            (lstat(found.items[i], &status) == 0 && time(NULL) - status.st_mtime > ABANDONED_AFTER_SECONDS))
            system_remove_tree(found.items[i]);
    }
    string_list_free(&found);
}

const char *deployment_install(bool force, struct error *error)
{
    char *folder = installation_path("");
    *strrchr(folder, '/') = '\0';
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
    if (!exists(PUSHED_PERFD)) {
        error_set(error, ERROR_NOT_FOUND, "perfd is not installed");
        return NULL;
    }
    // Before the lock, which an installation holds while it waits for sessions.
    if (daemon_pid() && !could_become_root())
        return "unchanged";
    if (count_sessions()) {
        print_note("perfd stays shell while it has running sessions; 'perfctl install' makes it root");
        return "unchanged";
    }
    if (!lock_folder(error))
        return NULL;
    if (daemon_pid() ? !could_become_root() : daemon_answers())
        return "unchanged";
    interrupts_catch();
    return stop_daemon(error) && start_daemon(error) ? "started" : NULL;
}

static bool check_removable(bool force, struct error *error)
{
    if (geteuid() != 0 && exists(ROOT_STATE))
        return FAIL(error, ERROR_PERMISSION,
                    "perfd has run as root, and shell cannot delete its files; run 'adb root' first");
    unsigned count = force ? 0 : count_sessions();
    return count == 0 ||
           FAIL(error, ERROR_BUSY, "perfd has %u running session%s; stop %s first, or add --force", count,
                count == 1 ? "" : "s", count == 1 ? "it" : "them");
}

const char *deployment_uninstall(bool force, struct error *error)
{
    if (!exists(PUSHED_FOLDER))
        return "absent";
    if (!lock_folder(error) || !check_removable(force, error))
        return NULL;
    interrupts_catch();
    return stop_daemon(error) &&
                   (system_remove_tree(PUSHED_FOLDER) || FAIL_ERRNO(error, "cannot delete " PUSHED_FOLDER))
               ? "removed"
               : NULL;
}

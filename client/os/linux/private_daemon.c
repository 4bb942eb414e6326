#include "client/os/linux/private_daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/os/ownership.h"
#include "client/os/system.h"
#include "common/base/environment.h"
#include "common/base/io.h"
#include "common/base/program.h"
#include "common/base/text.h"

// Beside each daemon's folder is a marker, which its perfctl keeps locked. The marker is the user's, so it is
// found also when the daemon ran under sudo.
// The marker of perfd-XXXXXX is .perfd-XXXXXX. It holds NOTHING_TO_KEEP, or a line with the session's id, and
// a second line once that has been announced. A full disk can leave it empty, and the folder then stays.
#define MARKER_PATTERN ".perfd-??????"
#define NOTHING_TO_KEEP "-"

struct private_daemon {
    char *state_dir, *marker_path;
    pid_t pid;
    int marker;
};

// What a perfctl that was killed has left.
struct leftover {
    int marker;
    const char *marker_path;
    char *state_dir;
    char session[128];
    bool was_announced;
    uid_t owner;
};

static const char *temporary_folder(void)
{
    return system_variable("TMPDIR", android_is_present() ? "/data/local/tmp" : "/tmp");
}

struct private_daemon *private_daemon_new(struct error *error)
{
    const char *folder = temporary_folder();
    char *state_dir = xasprintf("%s/perfd-XXXXXX", folder);
    if (!mkdtemp(state_dir)) {
        error_set_errno(error, "cannot make a folder for a private perfd in %s", folder);
        free(state_dir);
        return NULL;
    }
    struct private_daemon *daemon = NEW(struct private_daemon);
    daemon->state_dir = state_dir;
    daemon->marker_path = xasprintf("%s/.%s", folder, text_basename(state_dir));
    daemon->marker = ownership_make_file(daemon->marker_path, PRIVATE_FILE_MODE);
    flock(daemon->marker, LOCK_EX);
    io_write_all(daemon->marker, NOTHING_TO_KEEP, strlen(NOTHING_TO_KEEP));
    return daemon;
}

static void wait_for_exit(struct private_daemon *daemon)
{
    if (daemon->pid > 0)
        waitpid(daemon->pid, NULL, 0);
    daemon->pid = 0;
}

int private_daemon_start(struct private_daemon *daemon, struct error *error)
{
    wait_for_exit(daemon);
    char *beside = system_installation_folder();
    text_append(&beside, "/perfd");
    char *argv[] = {"perfd", "--serve-stdin", "--state-dir", daemon->state_dir, NULL};
    int ends[2] = {-1, -1};
    bool started =
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 &&
        (daemon->pid = program_spawn_in_background(access(beside, X_OK) == 0 ? beside : "perfd", argv,
                                                   (int[]){ends[1], STDERR_FILENO, STDERR_FILENO})) >= 0;
    io_close(&ends[1]);
    if (!started) {
        error_set(error, ERROR_UNREACHABLE,
                  "no perfd is running, and none can be started from %s or the PATH: %s", beside,
                  strerror(errno));
        io_close(&ends[0]);
    }
    free(beside);
    return ends[0];
}

void private_daemon_keep_session(struct private_daemon *daemon, const char *id)
{
    if (ftruncate(daemon->marker, 0) == 0 && lseek(daemon->marker, 0, SEEK_SET) == 0)
        dprintf(daemon->marker, "%s\n", id);
}

const char *private_daemon_state_dir(const struct private_daemon *daemon)
{
    return daemon->state_dir;
}

// A marker without a folder is deleted. Anybody can make either in /tmp, so only the user's count.
static bool open_leftover(struct leftover *leftover)
{
    struct stat marker, folder;
    leftover->marker = open(leftover->marker_path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (leftover->marker < 0 || fstat(leftover->marker, &marker) < 0 || !S_ISREG(marker.st_mode) ||
        !ownership_is_users(marker.st_uid) || flock(leftover->marker, LOCK_EX | LOCK_NB) < 0)
        return false;
    if (lstat(leftover->state_dir, &folder) < 0) {
        unlink(leftover->marker_path);
        return false;
    }
    leftover->owner = folder.st_uid;
    io_read_all(leftover->marker, leftover->session, sizeof leftover->session - 1);
    leftover->was_announced = text_ends_with(leftover->session, "\n\n");
    leftover->session[strcspn(leftover->session, "\n")] = '\0';
    return folder.st_uid == 0 || folder.st_uid == geteuid();
}

static void visit_leftovers(void (*visit)(const struct leftover *leftover, string_list *notes),
                            string_list *notes)
{
    string_list markers = system_list(temporary_folder(), MARKER_PATTERN);
    VEC_EACH (path, &markers) {
        struct leftover leftover = {.marker_path = *path,
                                    .state_dir =
                                        xasprintf("%s/%s", temporary_folder(), text_basename(*path) + 1)};
        if (open_leftover(&leftover))
            visit(&leftover, notes);
        io_close(&leftover.marker);
        free(leftover.state_dir);
    }
    string_list_free(&markers);
}

static bool is_empty_file(const char *folder, const char *name)
{
    char *path = xasprintf("%s/%s", folder, name);
    struct stat status;
    bool is_empty = lstat(path, &status) < 0 || status.st_size == 0;
    free(path);
    return is_empty;
}

// One whose journal still has trace settings to put back stays for a later daemon.
static void delete_if_useless(const struct leftover *leftover, string_list *notes)
{
    (void)notes;
    if (strcmp(leftover->session, NOTHING_TO_KEEP) == 0 && leftover->owner == geteuid() &&
        is_empty_file(leftover->state_dir, "trace-journal") && system_remove_tree(leftover->state_dir))
        unlink(leftover->marker_path);
}

void private_daemon_free(struct private_daemon *daemon, bool keep_state)
{
    if (!daemon)
        return;
    wait_for_exit(daemon);
    if (keep_state)
        io_write_all(daemon->marker, "\n", 1); // the caller's error names it
    else if (system_remove_tree(daemon->state_dir))
        unlink(daemon->marker_path);
    // This daemon has put back their trace settings by now.
    visit_leftovers(delete_if_useless, NULL);
    io_close(&daemon->marker);
    free(daemon->marker_path);
    free(daemon->state_dir);
    free(daemon);
}

static void describe(const struct leftover *leftover, string_list *notes)
{
    if (!*leftover->session || strcmp(leftover->session, NOTHING_TO_KEEP) == 0)
        return;
    VEC_PUSH(
        notes,
        xasprintf(
            "an earlier 'perfctl record' ended without saving; its recording is %s/recordings/%s.perfd%s. "
            "Move it elsewhere, and delete %s",
            leftover->state_dir, leftover->session, leftover->owner == geteuid() ? "" : ", and is root's",
            leftover->state_dir));
    if (!leftover->was_announced)
        io_write_all(leftover->marker, "\n", 1);
}

static void describe_if_new(const struct leftover *leftover, string_list *notes)
{
    if (!leftover->was_announced)
        describe(leftover, notes);
}

string_list private_daemon_describe_leftovers(bool again)
{
    string_list notes = {0};
    visit_leftovers(again ? describe : describe_if_new, &notes);
    return notes;
}

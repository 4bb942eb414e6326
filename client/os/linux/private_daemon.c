#include "client/os/linux/private_daemon.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/os/installation.h"
#include "client/os/linux/leftovers.h"
#include "client/os/spawn.h"
#include "common/base/io.h"
#include "common/base/memory.h"

struct private_daemon {
    char *state_dir;
    pid_t pid;
    int marker;
};

struct private_daemon *private_daemon_new(struct error *error)
{
    const char *folder = leftovers_folder();
    char *state_dir = xasprintf("%s/perfd-XXXXXX", folder);
    if (!mkdtemp(state_dir)) {
        error_set_errno(error, "cannot make a folder for a private perfd in %s", folder);
        free(state_dir);
        return NULL;
    }
    struct private_daemon *daemon = NEW(struct private_daemon);
    daemon->state_dir = state_dir;
    daemon->marker = leftovers_mark(state_dir);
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
    char *beside = installation_path("perfd");
    char *argv[] = {"perfd", "--serve-stdin", "--state-dir", daemon->state_dir, NULL};
    int ends[2] = {-1, -1};
    bool started = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 &&
                   (daemon->pid = spawn_apart(access(beside, X_OK) == 0 ? beside : "perfd", argv,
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
    leftovers_note_session(daemon->marker, id);
}

const char *private_daemon_state_dir(const struct private_daemon *daemon)
{
    return daemon->state_dir;
}

void private_daemon_free(struct private_daemon *daemon, bool keep_state)
{
    if (!daemon)
        return;
    wait_for_exit(daemon);
    leftovers_finish(daemon->marker, daemon->state_dir, keep_state);
    free(daemon->state_dir);
    free(daemon);
}

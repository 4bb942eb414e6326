#include "client/os/linux/pushed_daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/os/system.h"
#include "common/base/environment.h"
#include "common/base/io.h"

// The daemon's standard input, on which it holds a lock. The kernel tells who has that, so no pid is stale.
#define RUNNING PUSHED_FOLDER "/running"

// 0 if the pushed daemon is not running. An app could lock the file for reading, so only a writer counts.
static pid_t daemon_pid(void)
{
    struct flock lock = {.l_type = F_RDLCK};
    int fd = open(RUNNING, O_RDONLY | O_CLOEXEC);
    bool held = fd >= 0 && fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    io_close(&fd);
    return held && lock.l_pid > 0 ? lock.l_pid : 0;
}

bool pushed_daemon_is_running(void)
{
    return daemon_pid();
}

bool pushed_daemon_could_become_root(void)
{
    struct stat status;
    return geteuid() == 0 && stat(RUNNING, &status) == 0 && status.st_uid != 0;
}

// They are its children.
unsigned pushed_daemon_count_recorders(void)
{
    pid_t parent = daemon_pid();
    unsigned count = 0;
    string_list found = system_list("/proc", "[0-9]*");
    for (size_t i = 0; parent && i < found.count; i++) {
        // "PID (NAME) STATE PARENT ..."
        char text[256];
        const char *end =
            io_read_text(text, sizeof text, "%s/stat", found.items[i]) ? strrchr(text, ')') : NULL;
        count += end && strlen(end) > 4 && strtol(end + 4, NULL, 10) == parent;
    }
    string_list_free(&found);
    return count;
}

static bool open_as(int fd, const char *path, int flags, mode_t mode)
{
    int opened = open(path, flags, mode);
    return opened >= 0 && dup2(opened, fd) == fd && close(opened) == 0;
}

// When adbd restarts, init kills its whole cgroup. Only root may leave it; the second path is older
// Androids'.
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
    char *state = geteuid() == 0 ? PUSHED_ROOT_STATE : PUSHED_SHELL_STATE;
    umask(022);
    leave_adbd_cgroup();
    if (setsid() >= 0 && chdir("/") == 0 &&
        open_as(STDERR_FILENO, PUSHED_LOG, O_WRONLY | O_CREAT | O_APPEND, 0600) &&
        (geteuid() != 0 || fchown(STDERR_FILENO, ANDROID_SHELL_UID, ANDROID_SHELL_UID) == 0) &&
        dup2(STDERR_FILENO, STDOUT_FILENO) >= 0 && open_as(STDIN_FILENO, RUNNING, O_RDWR | O_CREAT, 0644) &&
        fcntl(STDIN_FILENO, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0)
        execv(PUSHED_PERFD, (char *[]){"perfd", "--state-dir", state, NULL});
    perror("cannot run " PUSHED_PERFD);
    _exit(EXIT_FAILURE);
}

int pushed_daemon_start(void)
{
    // These may be another user's.
    unlink(RUNNING);
    rename(PUSHED_LOG, PUSHED_LOG ".old");
    pid_t pid = fork();
    if (pid == 0)
        become_daemon();
    return pid;
}

bool pushed_daemon_has_exited(int pid)
{
    return waitpid(pid, NULL, WNOHANG) != 0;
}

bool pushed_daemon_may_be_stopped(void)
{
    pid_t pid = daemon_pid();
    return !pid || kill(pid, 0) == 0 || errno != EPERM;
}

bool pushed_daemon_stop(bool at_once)
{
    pid_t pid = daemon_pid();
    if (pid)
        kill(pid, at_once ? SIGKILL : SIGTERM);
    return pid;
}

static int give_to_root(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return lchown(path, 0, 0);
}

bool pushed_daemon_give_state_to_root(void)
{
    struct stat status;
    return lstat(PUSHED_ROOT_STATE, &status) < 0 || status.st_uid == 0 ||
           nftw(PUSHED_ROOT_STATE, give_to_root, 4, FTW_DEPTH | FTW_PHYS) == 0;
}

bool pushed_daemon_give_to_shell(int folder)
{
    return fchown(folder, ANDROID_SHELL_UID, ANDROID_SHELL_UID) == 0 && fchmod(folder, 0755) == 0;
}

#include "daemon/platform/children.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/io.h"
#include "common/base/vec.h"

enum {
    LAST_EXITS_SECONDS = 5
};

struct watched_child {
    pid_t pid;
    child_exit_handler *on_exit; // NULL once abandoned
    void *context;
};

struct children {
    struct event *child_signal;
    VEC(struct watched_child) watched;
};

static struct watched_child *find_child(const struct children *children, pid_t pid)
{
    VEC_EACH (child, &children->watched)
        if (child->pid == pid)
            return child;
    return NULL;
}

static void reap(evutil_socket_t number, short events, void *context)
{
    (void)number, (void)events;
    struct children *children = context;
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        struct watched_child *slot = find_child(children, pid);
        if (!slot)
            continue;
        struct watched_child child = *slot;
        *slot = children->watched.items[--children->watched.count];
        if (child.on_exit)
            child.on_exit(status, child.context);
    }
}

struct children *children_new(struct event_base *loop)
{
    struct children *children = NEW(struct children);
    children->child_signal = must_allocate(evsignal_new(loop, SIGCHLD, reap, children));
    event_add(children->child_signal, NULL);
    return children;
}

void children_free(struct children *children)
{
    if (!children)
        return;
    sigset_t exits;
    sigemptyset(&exits);
    sigaddset(&exits, SIGCHLD);
    sigprocmask(SIG_BLOCK, &exits, NULL);
    do
        reap(SIGCHLD, 0, children);
    while (children->watched.count &&
           sigtimedwait(&exits, NULL, &(struct timespec){.tv_sec = LAST_EXITS_SECONDS}) > 0);

    VEC_EACH (child, &children->watched)
        kill(child->pid, SIGKILL);
    event_free(children->child_signal);
    VEC_FREE(&children->watched);
    free(children);
}

static int spawn(pid_t *pid, const char *path, char *const argv[], int input, int output, bool merge_errors)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    if (merge_errors)
        posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO);
    int result = posix_spawn(pid, path, &files, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&files);
    return result;
}

bool children_spawn(struct children *children, const char *path, char *const argv[], bool merge_errors,
                    child_exit_handler *on_exit, void *context, struct child *child, struct error *error)
{
    int input[2] = {-1, -1}, output[2] = {-1, -1};
    bool spawned = pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0 &&
                   !(errno = spawn(&child->pid, path, argv, input[0], output[1], merge_errors));
    io_close(&input[0]);
    io_close(&output[1]);
    if (!spawned) {
        io_close(&input[1]);
        io_close(&output[0]);
        return FAIL_ERRNO(error, "cannot run %s", path);
    }
    child->input = input[1];
    child->output = output[0];
    evutil_make_socket_nonblocking(child->input);
    evutil_make_socket_nonblocking(child->output);
    VEC_PUSH(&children->watched, (struct watched_child){child->pid, on_exit, context});
    return true;
}

void children_abandon(struct children *children, pid_t pid, bool kill_it)
{
    struct watched_child *child = find_child(children, pid);
    if (!child)
        return;
    child->on_exit = NULL;
    if (kill_it)
        kill(pid, SIGKILL);
}

char *children_describe_exit(int status)
{
    return WIFSIGNALED(status)
               ? xasprintf("was killed by signal %d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)))
               : xasprintf("exited with status %d", WEXITSTATUS(status));
}

#include "daemon/platform/linux/children.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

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
    // Each by its pid, since a worker's thread waits for children of its own.
    for (size_t i = children->watched.count; i-- > 0;) {
        struct watched_child child = children->watched.items[i];
        int status;
        if (waitpid(child.pid, &status, WNOHANG) != child.pid)
            continue;
        children->watched.items[i] = children->watched.items[--children->watched.count];
        if (child.on_exit)
            child.on_exit(status, child.context);
    }
}

struct children *children_new(struct event_base *loop)
{
    struct children *children = NEW(struct children);
    children->child_signal = evsignal_new(loop, SIGCHLD, reap, children);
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

bool children_spawn(struct children *children, const struct program *program, child_exit_handler *on_exit,
                    void *context, struct child *child, struct error *error)
{
    if (!program_spawn(program, child, error))
        return false;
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

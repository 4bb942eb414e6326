#include "daemon/sessions/recorders/tracer_link.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/io.h"
#include "common/base/memory.h"
#include "daemon/platform/linux/descriptors.h"
#include "daemon/platform/linux/log.h"
#include "daemon/tracer/tracer.h"

struct tracer_link {
    struct event_base *loop;
    struct children *children;
    const struct state_dir *dir;
    // The one that takes new recorders, if any. An earlier one may still be tidying up; the journal's lock
    // makes the new one wait.
    struct event *socket;
    uint32_t recorders_sent;
    pid_t newest; // it puts back what any earlier one left
};

static void let_go(struct tracer_link *link)
{
    if (!link->socket)
        return;
    int fd = event_get_fd(link->socket);
    event_free(link->socket);
    close(fd);
    link->socket = NULL;
}

static void restore_if_needed(struct tracer_link *link);

static void on_message(evutil_socket_t fd, short events, void *context)
{
    (void)events;
    struct tracer_link *link = context;
    uint32_t recorders_served;
    ssize_t size = recv(fd, &recorders_served, sizeof recorders_served, MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN)
        return;
    if (size <= 0 || recorders_served == link->recorders_sent)
        let_go(link);
    if (size <= 0) {
        log_error("the tracer has died");
        restore_if_needed(link);
    }
}

// One that is only putting settings back has no socket to show its death. A crash would just happen again.
static void on_exit_status(int status, void *context)
{
    struct tracer_link *link = context;
    link->newest = 0;
    if (!link->socket && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
        restore_if_needed(link);
}

static bool start_tracer(struct tracer_link *link, int journal, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return FAIL_ERRNO(error, "cannot start the tracer");
    const struct program program = {
        .path = OWN_BINARY, .argv = (char *[]){"perfd", TRACER_FLAG, NULL}, .third_fd = ends[1]};
    struct child child;
    bool started = (descriptor_send(ends[0], journal) || FAIL_ERRNO(error, "cannot start the tracer")) &&
                   children_spawn(link->children, &program, on_exit_status, link, &child, error);
    close(ends[1]);
    if (!started) {
        close(ends[0]);
        return false;
    }
    children_abandon(link->children, link->newest, false);
    link->newest = child.pid;
    close(child.input);
    close(child.output);
    link->socket = event_new(link->loop, ends[0], EV_READ | EV_PERSIST, on_message, link);
    event_add(link->socket, NULL);
    link->recorders_sent = 0;
    return true;
}

static void restore_if_needed(struct tracer_link *link)
{
    struct error error;
    struct stat file;
    int journal = state_dir_open_journal(link->dir, &error);
    if (journal >= 0 && fstat(journal, &file) == 0 && file.st_size > 0 &&
        !start_tracer(link, journal, &error))
        log_error("%s", error.message);
    io_close(&journal);
    let_go(link);
}

struct tracer_link *tracer_link_open(struct event_base *loop, struct children *children,
                                     const struct state_dir *dir)
{
    struct tracer_link *link = NEW_WITH(struct tracer_link, loop, children, dir, .socket = NULL);
    restore_if_needed(link);
    return link;
}

int tracer_link_connect(struct tracer_link *link, struct error *error)
{
    if (!link->socket) {
        int journal = state_dir_open_journal(link->dir, error);
        bool started = journal >= 0 && start_tracer(link, journal, error);
        io_close(&journal);
        if (!started)
            return -1;
    }
    int ends[2] = {-1, -1};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 &&
        descriptor_send(event_get_fd(link->socket), ends[1])) {
        link->recorders_sent++;
    } else {
        error_set_errno(error, "cannot reach the tracer");
        io_close(&ends[0]);
        if (link->recorders_sent == 0)
            let_go(link);
    }
    io_close(&ends[1]);
    return ends[0];
}

void tracer_link_close(struct tracer_link *link)
{
    if (!link)
        return;
    let_go(link);
    children_abandon(link->children, link->newest, false);
    free(link);
}

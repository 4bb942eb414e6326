#include "daemon/control/server.h"

#include <errno.h>
#include <event2/listener.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/environment.h"
#include "daemon/control/client.h"
#include "daemon/platform/linux/log.h"
#include "daemon/platform/linux/proc.h"
#include "daemon/platform/linux/timer.h"

enum {
    MAX_CLIENTS = 512,
    MAX_CLIENTS_MEMORY = 12 << 20,
};

struct server {
    struct event_base *loop;
    struct service service;
    const uid_list *allowed;
    struct evconnlistener *listener;
    struct event *tidy, *resume_accepting;
    VEC(struct client *) clients; // oldest first
    bool shutting_down;
};

static void remove_client(struct server *server, size_t index)
{
    client_free(server->clients.items[index]);
    server->service.client_count = --server->clients.count;
    memmove(server->clients.items + index, server->clients.items + index + 1,
            (server->clients.count - index) * sizeof *server->clients.items);
}

static void evict(struct server *server, size_t index, const char *why)
{
    struct error error;
    error_set(&error, ERROR_LIMIT, "perfd closed this connection: %s", why);
    client_close_with_error(server->clients.items[index], &error);
    remove_client(server, index);
}

static void bound_memory(struct server *server)
{
    for (;;) {
        size_t total = 0, largest = 0, largest_index = 0;
        for (size_t i = 0; i < server->clients.count; i++) {
            size_t memory = client_memory(server->clients.items[i]);
            total += memory;
            largest_index = memory > largest ? i : largest_index;
            largest = MAX(largest, memory);
        }
        if (total <= MAX_CLIENTS_MEMORY)
            return;
        evict(server, largest_index,
              "unfinished requests and unread replies filled its memory, and this one had the most");
    }
}

// Clients are freed only here and when one is accepted, where nothing is in the middle of using them.
static void tidy(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct server *server = context;
    for (size_t i = server->clients.count; i-- > 0;)
        if (client_is_finished(server->clients.items[i]))
            remove_client(server, i);
    bound_memory(server);

    if (!server->listener && server->clients.count == 0 && !server->shutting_down)
        server_shut_down(server);
    if (server->shutting_down && sessions_live_count(server->service.sessions) == 0)
        event_base_loopexit(server->loop, NULL);
}

static void on_session_changed(void *context, const Perfd__Session *session, const struct error *failure)
{
    struct server *server = context;
    VEC_EACH (client, &server->clients)
        client_notice(*client, session, failure);
    event_active(server->tidy, 0, 0);
}

// The kernel gives 0 for a process that has no number here.
static bool is_in_other_pid_namespace(pid_t pid)
{
    struct proc_status status;
    return pid == 0 || (proc_read_status(pid, &status) && status.own_pid != status.pid);
}

static bool admit_peer(const struct server *server, struct ucred peer, struct error *error)
{
    VEC_EACH (uid, server->allowed)
        if (*uid == peer.uid)
            return true;
    return peer.uid == 0 || peer.uid == geteuid() ||
           FAIL(error, ERROR_PERMISSION,
                "permission to use perfd was refused to uid %u; start perfd with --allow-uid %u to grant it",
                peer.uid, peer.uid);
}

static bool is_guest(uid_t uid)
{
    return uid != 0 && uid != geteuid() && !(uid == ANDROID_SHELL_UID && android_is_present());
}

static bool make_room(struct server *server, struct error *error)
{
    for (size_t i = 0; server->clients.count == MAX_CLIENTS && i < MAX_CLIENTS; i++)
        if (client_is_stalled(server->clients.items[i]))
            evict(server, i, "it had stalled, and another client needed its place");
    return server->clients.count < MAX_CLIENTS ||
           FAIL(error, ERROR_BUSY, "perfd has %d clients, which is the limit; try again later", MAX_CLIENTS);
}

void server_adopt(struct server *server, int fd)
{
    evutil_make_socket_nonblocking(fd);
    struct ucred peer = {.uid = -1}; // nobody's, if the kernel does not say
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    struct client *client = client_new(server->loop, fd, &server->service, server->tidy,
                                       is_in_other_pid_namespace(peer.pid), is_guest(peer.uid));
    struct error error;
    if (admit_peer(server, peer, &error) && make_room(server, &error)) {
        VEC_PUSH(&server->clients, client);
        server->service.client_count = server->clients.count;
    } else {
        client_close_with_error(client, &error);
        client_free(client);
    }
}

static void on_accepted(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *address,
                        int length, void *server)
{
    (void)listener, (void)address, (void)length;
    server_adopt(server, fd);
}

// Out of descriptors, the socket stays readable, and trying again at once would spin.
static void on_accept_error(struct evconnlistener *listener, void *context)
{
    struct server *server = context;
    log_error("cannot accept a client: %s", strerror(errno));
    evconnlistener_disable(listener);
    timer_set(server->resume_accepting, NS_PER_SECOND);
}

static void resume_accepting(evutil_socket_t fd, short events, void *server)
{
    (void)fd, (void)events;
    evconnlistener_enable(((struct server *)server)->listener);
}

struct server *server_new(struct event_base *loop, struct sessions *sessions, struct schedules *schedules,
                          const uid_list *allowed)
{
    struct server *server = NEW(struct server);
    server->loop = loop;
    server->service =
        (struct service){.sessions = sessions, .schedules = schedules, .started_ns = monotonic_ns()};
    server->allowed = allowed;
    server->tidy = event_new(loop, -1, 0, tidy, server);
    // Ahead of other clients' events, or each could add its share before any is counted.
    event_priority_set(server->tidy, 0);
    server->resume_accepting = evtimer_new(loop, resume_accepting, server);
    sessions_observe(sessions, on_session_changed, server);
    return server;
}

void server_listen(struct server *server, int fd)
{
    server->listener =
        must_allocate(evconnlistener_new(server->loop, on_accepted, server, LEV_OPT_CLOSE_ON_EXEC, 0, fd));
    evconnlistener_set_error_cb(server->listener, on_accept_error);
}

void server_shut_down(struct server *server)
{
    server->shutting_down = true;
    schedules_shut_down(server->service.schedules);
    sessions_shut_down(server->service.sessions);
    event_active(server->tidy, 0, 0);
}

void server_free(struct server *server)
{
    if (!server)
        return;
    while (server->clients.count)
        remove_client(server, server->clients.count - 1);
    VEC_FREE(&server->clients);
    if (server->listener)
        evconnlistener_free(server->listener);
    event_free(server->tidy);
    event_free(server->resume_accepting);
    free(server);
}

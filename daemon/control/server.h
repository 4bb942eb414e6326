// Accepts clients, admits them by their credentials, and keeps their number and their memory within bounds.
#pragma once

#include <sys/types.h>

#include "daemon/schedules/schedules.h"

struct server;

typedef VEC(uid_t) uid_list;

// Root and the daemon's own user are admitted, and so are `allowed`. The arguments must outlive it.
struct server *server_new(struct event_base *loop, struct sessions *sessions, struct schedules *schedules,
                          const uid_list *allowed);

// `fd` stays the caller's.
void server_listen(struct server *server, int fd);

// Serves one connected socket, which it takes over. The server shuts down when that client leaves.
void server_adopt(struct server *server, int fd);

// Ends every session, tells those who wait for them, and then ends the event loop.
void server_shut_down(struct server *server);

// Accepts NULL.
void server_free(struct server *server);

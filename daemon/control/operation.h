// A request on its way to being answered, and the handlers that answer. A handler never blocks and never
// sends more than one reply a call, so a client that does not read holds up only itself.
#pragma once

#include <event2/buffer.h>

#include "daemon/schedules/schedules.h"
#include "daemon/sessions/sessions.h"

// Each keeps all of its ring's files open, and so keeps on the disk those that the ring deletes.
enum {
    MAX_RING_PULLS = 16
};

// The daemon, as handlers see it.
struct service {
    struct sessions *sessions;
    struct schedules *schedules;
    uint64_t started_ns;
    size_t client_count;
    struct operation *ring_pulls[MAX_RING_PULLS]; // NULL where there is room
};

enum progress {
    FINISHED,
    CONTINUES, // advance it again when the client can take more
    WAITS,     // until a session changes
};

struct operation {
    const struct handler *handler;
    struct service *service;
    struct evbuffer *output;
    bool foreign_pids; // the client is in another pid namespace
    bool guest;        // it is neither root, Android's shell nor perfd's own user
    Perfd__Request *request;
    size_t memory; // that it holds
    enum progress progress;

    // The handler's.
    bool begun;
    char *session_id;
    uint64_t cursor, end;
    struct ring_view *ring; // that is being pulled
    uint64_t ring_read_ns;  // when that was last read, or 0; it stays when another pull takes the place
    struct list_cursor list_cursor;
    string_list unsent_ids;
};

struct handler {
    Perfd__Request__BodyCase body;
    enum progress (*advance)(struct operation *operation);
    // A session changed, or with `failure` did not start. `congested` means that the client is behind with
    // its reading. NULL if the handler never waits.
    enum progress (*notice)(struct operation *operation, const Perfd__Session *session,
                            const struct error *failure, bool congested);
};

// Takes over `request`. One that this daemon does not know is answered with an error.
struct operation *operation_new(struct service *service, struct evbuffer *output, Perfd__Request *request,
                                size_t memory);

void operation_free(struct operation *operation);

#define REQUEST(kind) PERFD__REQUEST__BODY_##kind
#define REPLY(kind, ...)                                                 \
    (&(Perfd__Reply){PROTOBUF_C_MESSAGE_INIT(&perfd__reply__descriptor), \
                     .body_case = PERFD__REPLY__BODY_##kind, __VA_ARGS__})

// These send a reply, and return FINISHED or, with `more`, CONTINUES.
enum progress operation_reply(struct operation *operation, Perfd__Reply *reply, bool more);
enum progress operation_reply_session(struct operation *operation, const Perfd__Session *session, bool more);
enum progress operation_reply_sessions(struct operation *operation, session_list *sessions, bool more);
enum progress operation_fail(struct operation *operation, const struct error *error);

// Fails if `spec`, which may be NULL, would let a guest touch the screen or recompile an app.
bool operation_may_control(const struct operation *operation, const Perfd__Spec *spec, struct error *error);

// An error for the request `id`, or with 0 for the connection.
void reply_with_error(struct evbuffer *output, uint64_t id, const struct error *error);

// Each ends with a zeroed row.
extern const struct handler daemon_handlers[], session_handlers[], stream_handlers[];

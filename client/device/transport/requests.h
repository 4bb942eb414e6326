// The protocol's requests as functions. Sessions that they return are the caller's, for message_free.
#pragma once

#include <stdio.h>

#include "client/device/transport/connection.h"

// `key` may be NULL.
Perfd__Session *request_start(struct connection *connection, Perfd__Spec *spec, const char *key,
                              struct error *error);

// Saves a ring. The result is the new session, which may still be running.
Perfd__Session *request_trigger(struct connection *connection, const char *ring, uint64_t after_ns,
                                const char *key, struct error *error);

// `verb` is one whose request is a SessionRef, and whose reply is a session. `key` may be NULL.
Perfd__Session *request_session(struct connection *connection, Perfd__Request__BodyCase verb, const char *id,
                                const char *key, struct error *error);

// Stops and removes a session that nobody wants, as far as that can be done.
void request_discard(struct connection *connection, const char *id);

// Sends a watch of one session, or with an empty id of all. Pass `watch` to connection_receive for its
// replies.
bool request_watch(struct connection *connection, const char *id, Perfd__Request *watch, struct error *error);

typedef void session_visitor(const Perfd__Session *session, void *context);

// Calls `visit` for each session that `filter` chooses, oldest first. It must not use the connection.
bool request_list(struct connection *connection, Perfd__List *filter, session_visitor *visit, void *context,
                  struct error *error);

// The same. `*has_older` is whether the filter's limit left some out.
bool request_page(struct connection *connection, Perfd__List *filter, session_visitor *visit, void *context,
                  bool *has_older, struct error *error);

// The result is for message_free.
Perfd__Status *request_status(struct connection *connection, struct error *error);

// As connection_resume, which requests about one session and pulls call by themselves. On giving up, the
// error says how to get the session later; `id` is NULL if it is not known yet.
bool request_resume(struct connection *connection, const char *id, struct error *error);

// As request_pull, from the byte `*size` on.
bool request_pull_rest(struct connection *connection, const char *id, FILE *out, const char *out_name,
                       uint64_t *size, struct error *error);

// Writes a session's recording to `out`, which is called `out_name` in errors.
bool request_pull(struct connection *connection, const char *id, FILE *out, const char *out_name,
                  uint64_t *size, struct error *error);

// After a failed pull, whose ERROR_NOT_FOUND may mean either of two things. A session that exists without a
// recording, as when it was evicted or never ran, is returned, and `error` stays. Otherwise the result is
// NULL, and ERROR_NOT_FOUND then means that there is no such session.
Perfd__Session *request_unpulled_session(struct connection *connection, const char *id, struct error *error);

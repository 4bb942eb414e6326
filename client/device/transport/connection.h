// A conversation with one daemon: the first exchange, then requests and their replies, one request at a time
// unless the caller sends more itself.
#pragma once

#include "common/base/error.h"
#include "proto/perfd.pb-c.h"

struct connection;

// A request with this body, as in REQUEST(START, .start = spec).
#define REQUEST(body, ...)                                                  \
    ((Perfd__Request){PROTOBUF_C_MESSAGE_INIT(&perfd__request__descriptor), \
                      .body_case = PERFD__REQUEST__BODY_##body, __VA_ARGS__})

// The way to a daemon on an adb device, which may be lost and come back.
struct cable {
    char *serial;
    bool to_service;
    uint64_t timeout_ns;
    // Returns a new socket to the daemon, or -1 on giving up.
    int (*wait)(const struct cable *cable, struct error *error);
};

// Takes over a connected socket and makes the first exchange. `name` says in errors which daemon this is.
struct connection *connection_open(int fd, const char *name, struct error *error);

// Accepts NULL.
void connection_close(struct connection *connection);

const char *connection_name(const struct connection *connection);
const Perfd__Welcome *connection_welcome(const struct connection *connection);

void connection_set_cable(struct connection *connection, const struct cable *cable);

// For a caller that would rather fail at once than wait for a lost cable.
void connection_forget_cable(struct connection *connection);

// NULL unless the daemon is reached through adb.
const struct cable *connection_cable(const struct connection *connection);

// If `error` is a lost cable, waits for it and makes the first exchange again. Requests that were under way
// are forgotten. Once it has given up, it does not wait again.
bool connection_resume(struct connection *connection, struct error *error);

// Readable when a reply has begun to arrive.
int connection_fd(const struct connection *connection);

// Gives the request its id, and sends it.
bool connection_send(struct connection *connection, Perfd__Request *request, struct error *error);

// Waits for the next reply to `request`, passing over replies to earlier ones. An error reply becomes
// `error`. The reply lasts until the next call.
const Perfd__Reply *connection_receive(struct connection *connection, const Perfd__Request *request,
                                       struct error *error);

// As connection_receive, but a reply with another body is an error.
const Perfd__Reply *connection_expect(struct connection *connection, const Perfd__Request *request,
                                      Perfd__Reply__BodyCase body, struct error *error);

// Sends the request and expects its first reply.
const Perfd__Reply *connection_call(struct connection *connection, Perfd__Request *request,
                                    Perfd__Reply__BodyCase body, struct error *error);

#include "client/device/transport/connection.h"

#include "client/os/sockets.h"
#include "common/base/error_message.h"
#include "common/base/io.h"
#include "common/base/memory.h"
#include "common/base/message.h"
#include "common/base/version.h"

enum {
    MAX_REPLY_SIZE = 4 << 20,
    HELLO_TIMEOUT_MS = 30000,
    // A request that kills the daemon must not be repeated for ever.
    MAX_FRUITLESS_RESUMES = 8,
};

struct connection {
    int fd;
    char *name;
    uint64_t last_id;
    Perfd__Welcome *welcome;
    Perfd__Reply *reply;
    struct cable cable;
    unsigned fruitless_resumes;
};

static bool greet(struct connection *connection, struct error *error)
{
    Perfd__Hello hello = PERFD__HELLO__INIT;
    hello.protocol_version = PERFD_PROTOCOL_VERSION;
    Perfd__Request request = REQUEST(HELLO, .hello = &hello);
    // A daemon that refuses this user may hang up first. Its reason is still there to be read.
    connection_send(connection, &request, error);

    // A socket that has a limit of its own keeps to that.
    int own_ms = socket_waiting_limit_ms(connection->fd), timeout_ms = own_ms ? own_ms : HELLO_TIMEOUT_MS;
    if (!socket_await(connection->fd, timeout_ms))
        return FAIL(error, ERROR_UNREACHABLE, "%s did not answer within %g s", connection->name,
                    timeout_ms / 1e3);
    const Perfd__Reply *reply = connection_expect(connection, &request, PERFD__REPLY__BODY_HELLO, error);
    if (!reply)
        return false;
    if (reply->hello->protocol_version != PERFD_PROTOCOL_VERSION)
        return FAIL(error, ERROR_VERSION,
                    "%s speaks protocol version %u, and this perfctl speaks %d; use a perfd and a perfctl of "
                    "the same release",
                    connection->name, reply->hello->protocol_version, PERFD_PROTOCOL_VERSION);
    if (!reply->hello->device || !reply->hello->abilities)
        return FAIL(error, ERROR_BAD_MESSAGE, "%s did not describe its device", connection->name);
    message_free(connection->welcome);
    connection->welcome = message_copy(&reply->hello->base);
    return true;
}

struct connection *connection_open(int fd, const char *name, struct error *error)
{
    struct connection *connection = NEW(struct connection);
    connection->fd = fd;
    connection->name = xstrdup(name);
    if (!greet(connection, error)) {
        connection_close(connection);
        return NULL;
    }
    return connection;
}

void connection_close(struct connection *connection)
{
    if (!connection)
        return;
    io_close(&connection->fd);
    message_free(connection->welcome);
    message_free(connection->reply);
    free(connection->cable.serial);
    free(connection->name);
    free(connection);
}

const char *connection_name(const struct connection *connection)
{
    return connection->name;
}

const Perfd__Welcome *connection_welcome(const struct connection *connection)
{
    return connection->welcome;
}

void connection_set_cable(struct connection *connection, const struct cable *cable)
{
    connection->cable = *cable;
    connection->cable.serial = xstrdup(cable->serial);
}

void connection_forget_cable(struct connection *connection)
{
    free(connection->cable.serial);
    connection->cable = (struct cable){0};
}

const struct cable *connection_cable(const struct connection *connection)
{
    return connection->cable.serial ? &connection->cable : NULL;
}

bool connection_resume(struct connection *connection, struct error *error)
{
    while (connection->cable.wait && error_is(error, ERROR_UNREACHABLE) &&
           connection->fruitless_resumes++ < MAX_FRUITLESS_RESUMES) {
        int fd = connection->cable.wait(&connection->cable, error);
        if (fd < 0) {
            connection->cable.wait = NULL;
            return false;
        }
        io_close(&connection->fd);
        connection->fd = fd;
        if (greet(connection, error))
            return true;
    }
    return false;
}

int connection_fd(const struct connection *connection)
{
    return connection->fd;
}

bool connection_send(struct connection *connection, Perfd__Request *request, struct error *error)
{
    request->id = ++connection->last_id;
    return message_write(connection->fd, &request->base) ||
           FAIL(error, ERROR_UNREACHABLE, "lost %s: the connection was closed", connection->name);
}

const Perfd__Reply *connection_receive(struct connection *connection, const Perfd__Request *request,
                                       struct error *error)
{
    const Perfd__Reply *reply;
    do {
        message_free(connection->reply);
        reply = connection->reply =
            message_read(connection->fd, &perfd__reply__descriptor, MAX_REPLY_SIZE, error);
        if (!reply) {
            error_set(error, error->code, "lost %s: %s", connection->name, error->message);
            return NULL;
        }
    } while (reply->id != request->id && reply->id != 0);

    if (reply->body_case != PERFD__REPLY__BODY_HELLO)
        connection->fruitless_resumes = 0;
    if (reply->body_case == PERFD__REPLY__BODY_ERROR) {
        error_from_message(error, reply->error);
        return NULL;
    }
    return reply;
}

const Perfd__Reply *connection_expect(struct connection *connection, const Perfd__Request *request,
                                      Perfd__Reply__BodyCase body, struct error *error)
{
    const Perfd__Reply *reply = connection_receive(connection, request, error);
    if (reply && reply->body_case != body) {
        error_set(error, ERROR_BAD_MESSAGE, "%s sent a reply that does not fit the request",
                  connection->name);
        return NULL;
    }
    return reply;
}

const Perfd__Reply *connection_call(struct connection *connection, Perfd__Request *request,
                                    Perfd__Reply__BodyCase body, struct error *error)
{
    return connection_send(connection, request, error) ? connection_expect(connection, request, body, error)
                                                       : NULL;
}

#include "daemon/control/client.h"

#include <event2/bufferevent.h>

#include "common/base/version.h"
#include "daemon/platform/linux/message_buffer.h"
#include "daemon/platform/linux/timer.h"

enum {
    MAX_REQUEST_SIZE = 64 << 10,
    MAX_OPERATIONS = 256,
    CONGESTED_BYTES = 16 << 10,
    // Replies to one client before the loop serves the others.
    REPLIES_A_PASS = 16,
};

struct client {
    struct bufferevent *socket;
    struct service *service;
    struct event *tidy, *next_pass;
    VEC(struct operation *) operations;
    size_t operations_memory;
    bool foreign_pids, guest, greeted;
    bool closing; // no more requests are read, and it is finished once its replies are sent
    bool broken;
};

static struct evbuffer *output_of(const struct client *client)
{
    return bufferevent_get_output(client->socket);
}

static bool is_congested(const struct client *client)
{
    return evbuffer_get_length(output_of(client)) >= CONGESTED_BYTES;
}

static void begin_closing(struct client *client)
{
    client->closing = true;
    bufferevent_disable(client->socket, EV_READ);
    event_active(client->tidy, 0, 0);
}

void client_close_with_error(struct client *client, const struct error *error)
{
    if (!client->closing)
        reply_with_error(output_of(client), 0, error);
    begin_closing(client);
}

static bool check_greeting(struct client *client, const Perfd__Request *request, struct error *error)
{
    if (request->body_case != PERFD__REQUEST__BODY_HELLO)
        return client->greeted || FAIL(error, ERROR_BAD_MESSAGE, "the first request must be hello");
    client->greeted = request->hello->protocol_version == PERFD_PROTOCOL_VERSION;
    return client->greeted ||
           FAIL(error, ERROR_VERSION,
                "this perfd (" PERFD_VERSION ") speaks protocol version %d, and the client speaks %u; "
                "use a perfd and a client of the same release",
                PERFD_PROTOCOL_VERSION, request->hello->protocol_version);
}

// Returns whether there was a request.
static bool take_request(struct client *client)
{
    Perfd__Request *request;
    size_t memory;
    struct error error;
    if (!message_buffer_take(bufferevent_get_input(client->socket), &perfd__request__descriptor,
                             MAX_REQUEST_SIZE, (void **)&request, &memory, &error))
        client_close_with_error(client, &error);
    if (!request)
        return false;

    if (!check_greeting(client, request, &error)) {
        reply_with_error(output_of(client), request->id, &error);
        begin_closing(client);
    } else if (client->operations.count == MAX_OPERATIONS) {
        error_set(&error, ERROR_LIMIT, "%d requests are waiting on this connection, which is the limit",
                  MAX_OPERATIONS);
        reply_with_error(output_of(client), request->id, &error);
    } else {
        // At once, so that requests take effect in the order in which they were sent.
        struct operation *operation = operation_new(client->service, output_of(client), request, memory);
        operation->foreign_pids = client->foreign_pids;
        operation->guest = client->guest;
        operation->progress = operation->handler->advance(operation);
        VEC_PUSH(&client->operations, operation);
        return true;
    }
    message_free(request);
    return true;
}

// Streams are served round-robin: the one that advances goes to the back. Returns whether there was one.
static bool advance_stream(struct client *client)
{
    struct operation **all = client->operations.items;
    for (size_t i = 0; i < client->operations.count; i++) {
        struct operation *operation = all[i];
        if (operation->progress != CONTINUES)
            continue;
        for (; i + 1 < client->operations.count; i++)
            all[i] = all[i + 1];
        all[i] = operation;
        operation->progress = operation->handler->advance(operation);
        return true;
    }
    return false;
}

static void drop_finished(struct client *client)
{
    size_t kept = 0;
    client->operations_memory = 0;
    VEC_EACH (operation, &client->operations) {
        if ((*operation)->progress == FINISHED) {
            operation_free(*operation);
        } else {
            client->operations_memory += (*operation)->memory;
            client->operations.items[kept++] = *operation;
        }
    }
    client->operations.count = kept;
}

static bool has_stream(const struct client *client)
{
    VEC_EACH (operation, &client->operations)
        if ((*operation)->progress == CONTINUES)
            return true;
    return false;
}

static void serve(struct client *client)
{
    bool busy = true;
    for (int i = 0; busy && i < REPLIES_A_PASS && !client->closing && !is_congested(client); i++) {
        // A full table that streams will make room in is no reason to refuse a request.
        busy = (client->operations.count < MAX_OPERATIONS || !has_stream(client)) && take_request(client);
        busy |= !client->closing && advance_stream(client);
        drop_finished(client);
    }
    if (busy && !client->closing && !is_congested(client))
        timer_set(client->next_pass, 0);

    // libevent's own watermark calls back in a loop while the input is left full.
    if (client->closing ||
        evbuffer_get_length(bufferevent_get_input(client->socket)) >=
            MESSAGE_PREFIX_SIZE + MAX_REQUEST_SIZE ||
        is_congested(client))
        bufferevent_disable(client->socket, EV_READ);
    else
        bufferevent_enable(client->socket, EV_READ);
    event_active(client->tidy, 0, 0);
}

static void on_readable_or_drained(struct bufferevent *socket, void *client)
{
    (void)socket;
    serve(client);
}

static void on_next_pass(evutil_socket_t fd, short events, void *client)
{
    (void)fd, (void)events;
    serve(client);
}

static void on_hang_up(struct bufferevent *socket, short events, void *context)
{
    (void)socket;
    struct client *client = context;
    client->broken = events & (BEV_EVENT_ERROR | BEV_EVENT_WRITING);
    begin_closing(client);
}

struct client *client_new(struct event_base *loop, int fd, struct service *service, struct event *tidy,
                          bool foreign_pids, bool guest)
{
    struct client *client = NEW(struct client);
    client->service = service;
    client->tidy = tidy;
    client->foreign_pids = foreign_pids;
    client->guest = guest;
    client->next_pass = evtimer_new(loop, on_next_pass, client);
    client->socket = bufferevent_socket_new(loop, fd, BEV_OPT_CLOSE_ON_FREE);
    bufferevent_set_max_single_write(client->socket, MAX_REQUEST_SIZE * 2);
    bufferevent_setcb(client->socket, on_readable_or_drained, on_readable_or_drained, on_hang_up, client);
    bufferevent_enable(client->socket, EV_READ);
    return client;
}

void client_free(struct client *client)
{
    evbuffer_unfreeze(output_of(client), true);
    evbuffer_write(output_of(client), bufferevent_getfd(client->socket));
    VEC_EACH (operation, &client->operations)
        operation_free(*operation);
    VEC_FREE(&client->operations);
    bufferevent_free(client->socket);
    event_free(client->next_pass);
    free(client);
}

void client_notice(struct client *client, const Perfd__Session *session, const struct error *failure)
{
    if (client->closing || client->operations.count == 0)
        return;
    VEC_EACH (slot, &client->operations) {
        struct operation *operation = *slot;
        if (operation->handler->notice && operation->progress != FINISHED)
            operation->progress =
                operation->handler->notice(operation, session, failure, is_congested(client));
    }
    timer_set(client->next_pass, 0);
}

bool client_is_finished(const struct client *client)
{
    return client->broken || (client->closing && evbuffer_get_length(output_of(client)) == 0);
}

bool client_is_stalled(const struct client *client)
{
    return !client->greeted || client->closing || is_congested(client) ||
           evbuffer_get_length(bufferevent_get_input(client->socket)) > 0;
}

// libevent rounds its buffers up to powers of two.
size_t client_memory(const struct client *client)
{
    return client->operations_memory + 2 * (evbuffer_get_length(bufferevent_get_input(client->socket)) +
                                            evbuffer_get_length(output_of(client)));
}

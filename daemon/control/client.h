// One connection: its framing, its first exchange, and the requests that it has open. While a client does not
// read its replies, its requests are not read either.
#pragma once

#include "daemon/control/operation.h"

struct client;

// Takes over `fd`. With `foreign_pids`, the client may name no process by number.
// A `guest` was admitted only by --allow-uid.
// The client activates `tidy` whenever it may have finished or grown; it never frees itself.
struct client *client_new(struct event_base *loop, int fd, struct service *service, struct event *tidy,
                          bool foreign_pids, bool guest);

// Sends what the socket will take at once of the replies that are left, and closes it.
void client_free(struct client *client);

// Sends an error about the connection, and ends it.
void client_close_with_error(struct client *client, const struct error *error);

void client_notice(struct client *client, const Perfd__Session *session, const struct error *failure);

bool client_is_finished(const struct client *client);

// Whether the next move is the client's, and overdue by nature: a greeting, the rest of a message, or
// reading.
bool client_is_stalled(const struct client *client);

size_t client_memory(const struct client *client);

// Stream sockets, as blocking descriptors for common/base/io.h. Where nothing listens, one is -1, with errno
// set.
#pragma once

#include <stdint.h>

#include "common/base/error.h"

// Sets `*why_unknown` if the host's name leads nowhere.
int socket_connect_tcp(const char *host, uint16_t port, const char **why_unknown);

// `address` is a path or @name. Fails only if it is neither.
bool socket_connect_local(const char *address, int *fd, struct error *error);

// A read or a write that waits so long fails. With 0, none does.
void socket_limit_waiting(int fd, uint64_t ns);
int socket_waiting_limit_ms(int fd);

// Whether something to read, or the end, comes in time.
bool socket_await(int fd, int timeout_ms);

// Who listens at an address, as the kernel tells it. Root, this user and Android's shell are trusted.
struct listener {
    int fd, pid; // -1 and 0 unless a trusted process listens
    char address[128];
    bool has_other_user;
    unsigned other_uid;
};

// A NULL address stands for the daemon's default one, or its alternative.
struct listener socket_connect_trusted(const char *address);

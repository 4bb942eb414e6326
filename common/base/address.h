// The daemon's socket address as users write it: a path, or @name in the abstract namespace.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "common/base/environment.h"
#include "common/base/error.h"

struct address {
    struct sockaddr_un socket;
    socklen_t length;
};

bool address_parse(const char *text, struct address *address, struct error *error);

// Returns a connected, blocking socket, or -1 with errno set.
int address_connect(const struct sockaddr *address, socklen_t length);

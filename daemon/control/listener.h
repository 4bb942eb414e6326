// The socket that clients connect to.
#pragma once

#include "common/base/error.h"

struct listener {
    int fd;
    bool from_init;
    char *address;
    char *own_path; // a socket file that this daemon made, and so removes
};

// Takes the socket that Android's init or systemd made for this service, if there is one. Otherwise it binds
// `address`, replacing a socket file that a crash left. NULL is the default address, or an alternative where
// another user holds that.
bool listener_open(struct listener *listener, const char *address, struct error *error);

void listener_close(struct listener *listener);

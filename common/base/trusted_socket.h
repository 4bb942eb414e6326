// Any user can bind an abstract name, so whoever listens at one is asked of the kernel before it is believed.
// Trusted are root, this process's own user, and on Android shell.
#pragma once

#include <sys/types.h>

#include "common/base/address.h"

struct trusted_socket {
    int fd; // connected and blocking, or -1
    pid_t pid;
    char address[sizeof((struct sockaddr_un *)0)->sun_path];
    bool has_other_user; // another user listens at the address that was asked for
    uid_t other_uid;
};

// Fails where nothing listens, or another user does. It never waits.
bool trusted_socket_connect(const char *address, struct trusted_socket *found);

// This machine's daemon: at ADDRESS_DEFAULT, else at one of its alternatives.
bool trusted_socket_find_default(struct trusted_socket *found);

// Where a daemon listens that finds another user at ADDRESS_DEFAULT: that with a random suffix, which nobody
// can take first. The caller frees it.
char *trusted_socket_new_alternative(void);

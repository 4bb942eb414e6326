// The part of sockets.h that takes Linux's abstract names.
#include "client/os/sockets.h"

#include <string.h>

#include "common/base/trusted_socket.h"

struct listener socket_connect_trusted(const char *address)
{
    struct trusted_socket found;
    bool is_trusted = address ? trusted_socket_connect(address, &found) : trusted_socket_find_default(&found);
    struct listener listener = {found.fd, is_trusted ? found.pid : 0, "", found.has_other_user,
                                found.other_uid};
    memcpy(listener.address, found.address, sizeof found.address);
    return listener;
}

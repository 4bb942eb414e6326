#include "common/base/address.h"

#include <stddef.h>
#include <string.h>

#include "common/base/io.h"

bool address_parse(const char *text, struct address *address, struct error *error)
{
    size_t length = strlen(text);
    bool abstract = text[0] == '@';
    if (length == abstract)
        return FAIL(error, ERROR_USAGE, "the socket address is empty; give a path or @name");
    if (length >= sizeof address->socket.sun_path)
        return FAIL(error, ERROR_USAGE, "the socket address %s is longer than the limit of %zu bytes", text,
                    sizeof address->socket.sun_path - 1);

    *address = (struct address){.socket.sun_family = AF_UNIX};
    memcpy(address->socket.sun_path + abstract, text + abstract, length - abstract);
    address->length = offsetof(struct sockaddr_un, sun_path) + length + !abstract;
    return true;
}

int address_connect(const struct sockaddr *address, socklen_t length)
{
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, address, length) < 0)
        io_close(&fd);
    return fd;
}

#include "client/transport/locate.h"

#include <errno.h>
#include <netinet/in.h>
#include <string.h>

#include "client/cli/print.h"
#include "common/base/address.h"
#include "common/base/text.h"

#define TCP_PREFIX "tcp:"

const char *locate_named_address(const struct invocation *invocation)
{
    const char *flag = flag_value(invocation, "socket"), *variable = getenv("PERFD_SOCKET");
    return flag ? flag : variable && *variable ? variable : NULL;
}

static bool connect_to(const char *text, int *fd, struct error *error)
{
    if (text_starts_with(text, TCP_PREFIX)) {
        uint64_t port;
        if (!text_to_number(text + strlen(TCP_PREFIX), UINT16_MAX, &port))
            return FAIL(error, ERROR_USAGE, "%s is not tcp:PORT, with a port number on this machine", text);
        struct sockaddr_in forward = {
            .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
        *fd = address_connect((struct sockaddr *)&forward, sizeof forward);
    } else {
        struct address address;
        if (!address_parse(text, &address, error))
            return false;
        *fd = address_connect((struct sockaddr *)&address.socket, address.length);
    }
    return *fd >= 0 || FAIL(error, ERROR_UNREACHABLE,
                            "no perfd answers at %s (%s); start one, or name another with --socket", text,
                            strerror(errno));
}

struct connection *locate_address(const char *address, struct error *error)
{
    int fd;
    if (!connect_to(address, &fd, error))
        return NULL;
    char *name = xasprintf("perfd at %s", address);
    struct connection *connection = connection_open(fd, name, error);
    free(name);
    return connection;
}

struct connection *locate_daemon(const struct invocation *invocation, struct error *error)
{
    const char *named = locate_named_address(invocation);
    struct connection *connection = locate_address(named ? named : ADDRESS_DEFAULT, error);
    if (connection && !named)
        print_note("using this machine's %s", connection_name(connection));
    return connection;
}

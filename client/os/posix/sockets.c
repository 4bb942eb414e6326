#include "client/os/sockets.h"

#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <sys/time.h>

#include "common/base/address.h"
#include "common/base/clock.h"

int socket_connect_tcp(const char *host, uint16_t port, const char **why_unknown)
{
    char service[8];
    snprintf(service, sizeof service, "%u", port);
    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM};
    int fd = -1, failure = getaddrinfo(host, service, &hints, &found);
    *why_unknown = failure ? gai_strerror(failure) : NULL;
    if (failure)
        return -1;
    for (const struct addrinfo *next = found; next && fd < 0; next = next->ai_next)
        fd = address_connect(next->ai_addr, next->ai_addrlen);
    int cause = errno;
    freeaddrinfo(found);
    errno = cause;
    return fd;
}

bool socket_connect_local(const char *address, int *fd, struct error *error)
{
    struct address parsed;
    bool valid = address_parse(address, &parsed, error);
    *fd = valid ? address_connect((struct sockaddr *)&parsed.socket, parsed.length) : -1;
    return valid;
}

void socket_limit_waiting(int fd, uint64_t ns)
{
    const struct timeval limit = {.tv_sec = ns / NS_PER_SECOND, .tv_usec = ns % NS_PER_SECOND / NS_PER_US};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

int socket_waiting_limit_ms(int fd)
{
    struct timeval limit = {0};
    getsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, &(socklen_t){sizeof limit});
    return limit.tv_sec * 1000 + limit.tv_usec / 1000;
}

bool socket_await(int fd, int timeout_ms)
{
    int count;
    while ((count = poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms)) < 0 && errno == EINTR)
        continue;
    return count > 0;
}

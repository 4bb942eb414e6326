#include "client/os/sockets.h"

#include <pthread.h>

#include "client/os/windows/win32.h"
#include "common/base/clock.h"

#include <ws2tcpip.h>

#include <mstcpip.h>

static void start_winsock(void)
{
    WSAStartup(MAKEWORD(2, 2), &(WSADATA){0});
}

static bool is_loopback(const struct addrinfo *address)
{
    return address->ai_family == AF_INET
               ? ((const struct sockaddr_in *)address->ai_addr)->sin_addr.s_net == 127
               : IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address->ai_addr)->sin6_addr);
}

static int connect_to(const struct addrinfo *address)
{
    // Only an overlapped socket keeps to a limit on waiting.
    SOCKET opened = WSASocketW(address->ai_family, SOCK_STREAM, 0, NULL, 0,
                               WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT);
    if (!win32_check(opened != INVALID_SOCKET))
        return -1;
    // Windows would try a port that refuses again, for two seconds.
    TCP_INITIAL_RTO_PARAMETERS once = {TCP_INITIAL_RTO_UNSPECIFIED_RTT,
                                       TCP_INITIAL_RTO_NO_SYN_RETRANSMISSIONS};
    if (is_loopback(address))
        WSAIoctl(opened, SIO_TCP_INITIAL_RTO, &once, sizeof once, NULL, 0, &(DWORD){0}, NULL, NULL);
    setsockopt(opened, IPPROTO_TCP, TCP_NODELAY, (const char *)&(BOOL){TRUE}, sizeof(BOOL));
    if (win32_check(connect(opened, address->ai_addr, (int)address->ai_addrlen) == 0))
        return FIRST_SOCKET_FD + (int)opened;
    closesocket(opened);
    return -1;
}

int socket_connect_tcp(const char *host, uint16_t port, const char **why_unknown)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_winsock);
    char service[8];
    snprintf(service, sizeof service, "%u", port);
    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM};
    *why_unknown = getaddrinfo(host, service, &hints, &found) ? "the name is not known" : NULL;
    if (*why_unknown)
        return -1;
    // Windows lists ::1 first, and adb listens at 127.0.0.1.
    int fd = -1;
    for (int is_ipv4 = true; is_ipv4 >= false; is_ipv4--)
        for (const struct addrinfo *next = found; next && fd < 0; next = next->ai_next)
            if ((next->ai_family == AF_INET) == is_ipv4)
                fd = connect_to(next);
    freeaddrinfo(found);
    return fd;
}

bool socket_connect_local(const char *address, int *fd, struct error *error)
{
    *fd = -1;
    return FAIL(error, ERROR_USAGE, "%s is a UNIX socket, and on Windows an address must be tcp:PORT",
                address);
}

void socket_limit_waiting(int fd, uint64_t ns)
{
    DWORD ms = MIN((ns + NS_PER_MS - 1) / NS_PER_MS, INT_MAX);
    setsockopt(socket_of(fd), SOL_SOCKET, SO_RCVTIMEO, (const char *)&ms, sizeof ms);
    setsockopt(socket_of(fd), SOL_SOCKET, SO_SNDTIMEO, (const char *)&ms, sizeof ms);
}

int socket_waiting_limit_ms(int fd)
{
    DWORD ms = 0;
    getsockopt(socket_of(fd), SOL_SOCKET, SO_RCVTIMEO, (char *)&ms, &(int){sizeof ms});
    return (int)ms;
}

bool socket_await(int fd, int timeout_ms)
{
    return WSAPoll(&(WSAPOLLFD){.fd = socket_of(fd), .events = POLLRDNORM}, 1, timeout_ms) > 0;
}

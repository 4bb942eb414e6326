// Linked into the static builds only, with --wrap. glibc's versions of these functions need what Android
// lacks: its shared libraries, or /tmp. SQLite and libevent name them only in features that perfd leaves off.
#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "common/base/text.h"

void *__wrap_dlopen(const char *path, int flags);
struct protoent *__wrap_getprotobynumber(int number);
struct servent *__wrap_getservbyname(const char *name, const char *protocol);
int __wrap_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                       struct addrinfo **result);
void __wrap_freeaddrinfo(struct addrinfo *result);
FILE *__wrap_tmpfile64(void);

void *__wrap_dlopen(const char *path, int flags)
{
    (void)path, (void)flags;
    return NULL;
}

struct protoent *__wrap_getprotobynumber(int number)
{
    (void)number;
    return NULL;
}

struct servent *__wrap_getservbyname(const char *name, const char *protocol)
{
    (void)name, (void)protocol;
    return NULL;
}

// Knows numeric addresses and "localhost", for TCP.
int __wrap_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                       struct addrinfo **result)
{
    (void)hints;
    uint64_t port = 0;
    if (service && !text_to_number(service, UINT16_MAX, &port))
        return EAI_SERVICE;
    if (!host || strcmp(host, "localhost") == 0)
        host = "127.0.0.1";

    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    bool is_v4 = inet_pton(AF_INET, host, &v4.sin_addr) == 1;
    if (!is_v4 && inet_pton(AF_INET6, host, &v6.sin6_addr) != 1)
        return EAI_NONAME;

    *result = NEW(struct addrinfo);
    **result = (struct addrinfo){
        .ai_family = is_v4 ? AF_INET : AF_INET6,
        .ai_socktype = SOCK_STREAM,
        .ai_addrlen = is_v4 ? sizeof(v4) : sizeof(v6),
        .ai_addr = is_v4 ? xmemdup(&v4, sizeof(v4)) : xmemdup(&v6, sizeof(v6)),
    };
    return 0;
}

void __wrap_freeaddrinfo(struct addrinfo *result)
{
    free(result->ai_addr);
    free(result);
}

// Unlike glibc's, it honours TMPDIR, which adb's shell sets.
FILE *__wrap_tmpfile64(void)
{
    const char *folder = getenv("TMPDIR");
    char *path = xasprintf("%s/perfd-XXXXXX", folder ? folder : P_tmpdir);
    int fd = mkstemp(path);
    if (fd >= 0)
        unlink(path);
    free(path);
    return fd < 0 ? NULL : fdopen(fd, "w+");
}

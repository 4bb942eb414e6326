#include "common/base/trusted_socket.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/environment.h"
#include "common/base/io.h"
#include "common/base/memory.h"
#include "common/base/text.h"

// In /proc/net/unix: the protocol, the flag of a listener, and the type of a stream.
#define LISTENING_STREAM " 00000000 00010000 0001 "

static bool is_trusted(uid_t uid)
{
    return uid == 0 || uid == geteuid() || (uid == ANDROID_SHELL_UID && android_is_present());
}

bool trusted_socket_connect(const char *address, struct trusted_socket *found)
{
    *found = (struct trusted_socket){.fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
    snprintf(found->address, sizeof found->address, "%s", address);
    struct address parsed;
    struct error ignored;
    struct ucred peer;
    // Another user could keep its queue full, and a blocking connect would then wait for ever.
    bool connected = found->fd >= 0 && address_parse(address, &parsed, &ignored) &&
                     connect(found->fd, (struct sockaddr *)&parsed.socket, parsed.length) == 0 &&
                     fcntl(found->fd, F_SETFL, 0) == 0 &&
                     getsockopt(found->fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0;
    if (connected && is_trusted(peer.uid)) {
        found->pid = peer.pid;
        return true;
    }
    found->has_other_user = connected;
    found->other_uid = connected ? peer.uid : 0;
    io_close(&found->fd);
    return false;
}

static bool find_alternative(struct trusted_socket *found)
{
    FILE *sockets = fopen("/proc/net/unix", "re");
    if (!sockets)
        return false;
    bool connected = false;
    for (char line[256]; !connected && fgets(line, sizeof line, sockets);) {
        line[strcspn(line, "\n")] = '\0';
        const char *address = strchr(line, '@');
        connected = address && strstr(line, LISTENING_STREAM) && address_is_alternative(address) &&
                    trusted_socket_connect(address, found);
    }
    fclose(sockets);
    return connected;
}

bool trusted_socket_find_default(struct trusted_socket *found)
{
    struct trusted_socket alternative;
    if (!trusted_socket_connect(ADDRESS_DEFAULT, found) && find_alternative(&alternative))
        *found = alternative;
    return found->fd >= 0;
}

char *trusted_socket_new_alternative(void)
{
    uint64_t suffix;
    // It fails only on a kernel older than any that perfd runs on.
    if (getentropy(&suffix, sizeof suffix) < 0)
        abort();
    return xasprintf(ADDRESS_ALTERNATIVE_PREFIX "%0*" PRIx64, ADDRESS_SUFFIX_DIGITS, suffix);
}

// The calls that prelude.h declares. Brackets around a name reach the system's own.
#include "client/os/macos/prelude.h"

#include <errno.h>

#undef fsync

static void set_flags(const int ends[2], int flags)
{
    for (int i = 0; i < 2; i++) {
        fcntl(ends[i], F_SETFD, FD_CLOEXEC);
        if (flags & O_NONBLOCK)
            fcntl(ends[i], F_SETFL, O_NONBLOCK);
    }
}

int macos_socket(int family, int type, int protocol)
{
    int fd = (socket)(family, type, protocol);
    if (fd >= 0)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    return fd;
}

int macos_socketpair(int family, int type, int protocol, int ends[2])
{
    int result = (socketpair)(family, type, protocol, ends);
    if (result == 0)
        set_flags(ends, 0);
    return result;
}

int macos_pipe2(int ends[2], int flags)
{
    int result = pipe(ends);
    if (result == 0)
        set_flags(ends, flags);
    return result;
}

// Not every file system has F_FULLFSYNC.
int macos_fsync(int fd)
{
    if (fcntl(fd, F_FULLFSYNC) != -1)
        return 0;
    return errno == EIO || errno == ENOSPC ? -1 : fsync(fd);
}

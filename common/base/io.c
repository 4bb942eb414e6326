#include "common/base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

bool io_write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = write(fd, (const char *)bytes + done, size - done);
        if (count < 0 && errno != EINTR)
            return false;
        done += count > 0 ? count : 0;
    }
    return true;
}

// A negative offset reads from the descriptor's own position.
ssize_t io_read_at(int fd, void *bytes, size_t size, off_t offset)
{
    size_t done = 0;
    while (done < size) {
        char *next = (char *)bytes + done;
        ssize_t count =
            offset < 0 ? read(fd, next, size - done) : pread(fd, next, size - done, offset + done);
        if (count == 0)
            break;
        if (count < 0 && errno != EINTR)
            return -1;
        done += count > 0 ? count : 0;
    }
    return done;
}

int io_duplicate(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

bool io_pipe(int ends[2])
{
    return pipe2(ends, O_CLOEXEC) == 0;
}

void io_close(int *fd)
{
    int saved_errno = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved_errno;
}

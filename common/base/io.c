#include "common/base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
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

ssize_t io_read_all(int fd, void *bytes, size_t size)
{
    return io_read_at(fd, bytes, size, -1);
}

bool io_read_text(char *text, size_t size, const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, path_format);
    vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);

    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : io_read_all(fd, text, size - 1);
    io_close(&fd);
    text[length > 0 ? length - (text[length - 1] == '\n') : 0] = '\0';
    return length >= 0;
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

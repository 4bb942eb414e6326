// The part of io.h that is the same on every host.
#include "common/base/io.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    MAX_PATH_BYTES = 4096
};

ssize_t io_read_all(int fd, void *bytes, size_t size)
{
    return io_read_at(fd, bytes, size, -1);
}

bool io_read_text(char *text, size_t size, const char *path_format, ...)
{
    char path[MAX_PATH_BYTES];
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

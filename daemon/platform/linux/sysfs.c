#include "daemon/platform/linux/sysfs.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int sysfs_open(const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, path_format);
    vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);
    return open(path, O_RDONLY | O_CLOEXEC);
}

bool sysfs_read_number(int fd, int64_t *number)
{
    char text[32] = "", *end;
    if (pread(fd, text, sizeof text - 1, 0) <= 0)
        return false;
    int64_t value = strtoll(text, &end, 10);
    if (end != text)
        *number = value;
    return end != text;
}

#include "daemon/platform/ftrace/tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/base/io.h"
#include "common/base/memory.h"

const char *tracefs_root(struct error *error)
{
    static const char *const folders[] = {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (tracefs_allows(folders[i], "events", F_OK) || (i == 0 && errno == EACCES))
            return folders[i];
    error_set(
        error, ERROR_UNSUPPORTED,
        "tracepoints need tracefs, which is not mounted; run 'mount -t tracefs none /sys/kernel/tracing'");
    error_set_remedy(error, ERROR_REMEDY_MOUNT_TRACEFS);
    return NULL;
}

bool tracefs_allows(const char *folder, const char *name, int mode)
{
    char *path = xasprintf("%s/%s", folder, name);
    bool allowed = access(path, mode) == 0;
    free(path);
    return allowed;
}

bool tracefs_read(const char *folder, const char *name, char value[TRACEFS_VALUE_SIZE])
{
    if (!io_read_text(value, TRACEFS_VALUE_SIZE, "%s/%s", folder, name))
        return false;
    // The forms are "local [mono] boot", "7 (expanded: 1408)" for a buffer not yet used, and "1*".
    const char *word = strpbrk(value, "[:");
    word = word ? word + 1 + (word[1] == ' ') : value;
    size_t length = strcspn(word, "])*");
    memmove(value, word, length);
    value[length] = '\0';
    return true;
}

bool tracefs_write(const char *folder, const char *name, const char *value)
{
    char *path = xasprintf("%s/%s", folder, name);
    int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    bool written = fd >= 0 && io_write_all(fd, value, strlen(value));
    io_close(&fd);
    free(path);
    return written;
}

bool tracefs_differs(const char *folder, const char *name, const char *value)
{
    char present[TRACEFS_VALUE_SIZE];
    return tracefs_read(folder, name, present) && strcmp(present, value) != 0;
}

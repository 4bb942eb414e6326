#include "tests/device/stand_ins/atrace.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "tests/device/stand_ins/android.h"

#define PROPERTIES "/dev/__properties__/debug.atrace."

static int marker = -1;

static bool matches(const char *pattern, const char *name)
{
    return api_level() >= 31 ? fnmatch(pattern, name, 0) == 0
                             : strcmp(pattern, "*") == 0 || strcmp(pattern, name) == 0;
}

static bool app_is_listed(void)
{
    char name[256], value[128];
    io_read_text(name, sizeof name, "/proc/self/cmdline");
    io_read_text(value, sizeof value, PROPERTIES "app_number");
    for (long i = strtol(value, NULL, 10); i-- > 0;)
        if (io_read_text(value, sizeof value, PROPERTIES "app_%ld", i) && matches(value, name))
            return true;
    return false;
}

// As on Android, the list of apps is read again only when the tags have been written.
static uint64_t enabled_tags(void)
{
    static uint64_t tags, serial;
    struct stat file = {0};
    stat(PROPERTIES "tags.enableflags", &file);
    if (serial != timespec_ns(file.st_mtim) + file.st_size) {
        serial = timespec_ns(file.st_mtim) + file.st_size;
        char value[128];
        io_read_text(value, sizeof value, PROPERTIES "tags.enableflags");
        tags = (strtoull(value, NULL, 0) & ~(uint64_t)ATRACE_APP) | (app_is_listed() ? ATRACE_APP : 0);
    }
    return tags;
}

bool atrace_begin(enum atrace_tag tag, const char *name)
{
    if (!(enabled_tags() & tag))
        return false;
    if (marker < 0)
        marker = open("/sys/kernel/tracing/trace_marker", O_WRONLY);
    dprintf(marker, "B|%d|%s", getpid(), name);
    return true;
}

void atrace_end(bool began)
{
    if (began)
        dprintf(marker, "E|%d", getpid());
}

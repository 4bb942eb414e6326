#include "client/os/installation.h"

#include <libgen.h>

#include "common/base/memory.h"

char *installation_path(const char *relative)
{
    char *self = realpath("/proc/self/exe", NULL);
    char *path = xasprintf("%s/%s", self ? dirname(self) : "/nonexistent", relative);
    free(self);
    return path;
}

#include "client/os/host.h"

#include <mach-o/dyld.h>

#include "common/base/memory.h"

const struct host host = {
    .name = "macOS",
    .program_suffix = "",
    .file_opener = "/usr/bin/open",
    .android_studio_sdk = {"HOME", "/Library/Android/sdk"},
};

void host_prepare(int *argc, char ***argv)
{
    (void)argc, (void)argv;
}

char *host_own_program(void)
{
    // The first call fails, and tells the size.
    uint32_t size = 0;
    _NSGetExecutablePath(NULL, &size);
    char *path = xcalloc(size + 1, 1);
    _NSGetExecutablePath(path, &size);
    return path;
}

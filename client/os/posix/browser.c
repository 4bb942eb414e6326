#include "client/os/browser.h"

#include <fcntl.h>
#include <stdlib.h>

#include "client/os/host.h"
#include "client/os/system.h"
#include "common/base/io.h"
#include "common/base/program.h"

bool browser_open(const char *path, struct error *error)
{
    char *program = (char *)system_variable("BROWSER", host.file_opener);
    // Absolute, so that no name is taken for an option or an address.
    char *absolute = realpath(path, NULL);
    // The browser outlives perfctl, so it must not hold its pipes.
    int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
    bool opened = (absolute && program_spawn_in_background(program, (char *[]){program, absolute, NULL},
                                                           (int[]){nowhere, nowhere, nowhere}) >= 0) ||
                  FAIL_ERRNO(error, "cannot open %s with %s", path, program);
    io_close(&nowhere);
    free(absolute);
    return opened;
}

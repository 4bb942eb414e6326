// simpleperf_app_runner PACKAGE --show-app-type | record ARGUMENT...: the checks and the messages are AOSP's.
#include <err.h>
#include <string.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "tests/device/stand_ins/android.h"

int main(int argc, char **argv)
{
    struct package package;
    if (argc < 3)
        errx(1, "no simpleperf command name");
    if (!package_find(argv[1], &package))
        errx(1, "failed to find package %s", argv[1]);
    if (strcmp(argv[2], "--show-app-type") == 0) {
        puts(package.debuggable ? "debuggable" : package.profileable ? "profileable" : "non_profileable");
        return 0;
    }
    if (getuid() != AID_SHELL && getuid() != 0)
        errx(1, "program can only run from shell or root");
    if (!package.debuggable && !package.profileable)
        errx(1, "package is neither debuggable nor profileable from shell: %s", package.name);

    become(package.app_id, package.app_id, NULL, 0);
    char **command = xcalloc(argc + 2, sizeof *command);
    memcpy(command, (char *[]){"/system/bin/simpleperf", argv[2], "--app", package.name},
           4 * sizeof *command);
    memcpy(command + 4, argv + 3, (argc - 3) * sizeof *command);
    execv(command[0], command);
    err(1, "exec failed");
}

// su UID[,GID[,GROUP...]] COMMAND...: as on a userdebug build, but for root only.
#include <err.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "tests/device/stand_ins/android.h"

// As under a stock phone's adbd, a set-uid program can change ids at most. CAP_PERFMON stands for a
// right that SELinux gives, and only simpleperf's runner keeps it.
static void bound_capabilities(void)
{
    for (int capability = 0; prctl(PR_CAPBSET_READ, capability) >= 0; capability++)
        if (capability != CAP_SETUID && capability != CAP_SETGID && capability != CAP_PERFMON &&
            prctl(PR_CAPBSET_DROP, capability) != 0)
            err(1, "cannot drop capability %d", capability);
}

int main(int argc, char **argv)
{
    if (getuid() != 0)
        errx(1, "not allowed");
    if (argc < 3)
        errx(1, "usage: su UID[,GID[,GROUP...]] COMMAND [ARG...]");

    gid_t ids[32] = {0};
    size_t count = 0;
    for (char *list = argv[1]; list && count < COUNT_OF(ids);)
        ids[count++] = atoi(strsep(&list, ","));
    if (ids[0] != 0)
        bound_capabilities();
    become(ids[0], ids[count > 1 ? 1 : 0], ids + 2, count > 2 ? count - 2 : 0);
    execvp(argv[2], argv + 2);
    err(1, "failed to exec %s", argv[2]);
}

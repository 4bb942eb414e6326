// simpleperf_app_runner PACKAGE --show-app-type | record ARGUMENT...: the checks and the messages are AOSP's.
#include <err.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/io.h"
#include "common/base/memory.h"
#include "tests/device/stand_ins/android.h"

#define PARANOIA "/proc/sys/kernel/perf_event_paranoid"

// What init does when simpleperf clears security.perf_harden.
static void allow_perf_events(void)
{
    char level[8];
    FILE *file =
        io_read_text(level, sizeof level, PARANOIA) && atoi(level) == 3 ? fopen(PARANOIA, "we") : NULL;
    if (file && (fputs("1", file) < 0 || fclose(file) != 0))
        err(1, PARANOIA);
}

// The capability stands for the right of the simpleperf domain, which Android 16 has taken from the others.
static void keep_kernel_samples(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2] = {0};
    sets[1].permitted = sets[1].inheritable = CAP_TO_MASK(CAP_PERFMON);
    if (syscall(SYS_capset, &header, sets) != 0 ||
        prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_PERFMON, 0, 0) != 0)
        err(1, "cannot keep CAP_PERFMON");
}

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

    allow_perf_events();
    prctl(PR_SET_KEEPCAPS, 1);
    become(package.app_id, package.app_id, NULL, 0);
    if (api_level() >= 36)
        keep_kernel_samples();
    char **command = xcalloc(argc + 2, sizeof *command);
    memcpy(command, (char *[]){"/system/bin/simpleperf", argv[2], "--app", package.name},
           4 * sizeof *command);
    memcpy(command + 4, argv + 3, (argc - 3) * sizeof *command);
    execv(command[0], command);
    err(1, "exec failed");
}

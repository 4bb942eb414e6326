// run-as PACKAGE [--user N] COMMAND...: the checks, in their order, and the messages are those of AOSP's.
#include <err.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "tests/device/stand_ins/android.h"

// The caller's groups stay, and the app's shared group joins them.
static void become_app(const struct package *package, uid_t uid)
{
    gid_t groups[64];
    int count = getgroups(COUNT_OF(groups) - 1, groups);
    if (count < 0)
        err(1, "getgroups failed");
    groups[count++] = package->app_id - AID_APP_START + AID_SHARED_GID_START;
    become(uid, uid, groups, count);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(1, "usage: run-as <package-name> [--user <uid>] <command> [<args>]\n");
    if (getuid() != AID_SHELL && getuid() != 0)
        errx(1, "only 'shell' or 'root' users can run this program");

    const char *name = argv[1];
    bool has_user = argc >= 4 && strcmp(argv[2], "--user") == 0;
    int user = has_user ? atoi(argv[3]) : 0;
    char **command = argv + (has_user ? 4 : 2);
    if (user < 0)
        errx(1, "negative user id: %d", user);

    struct package package;
    if (!package_find(name, &package))
        errx(1, "unknown package: %s", name);
    uid_t uid = (uid_t)user * AID_USER_OFFSET + package.app_id;
    if (uid < AID_APP_START)
        errx(1, "package not an application: %s", name);
    if (!package.debuggable)
        errx(1, "package not debuggable: %s", name);

    struct stat status;
    char *user_folder = xasprintf("/data/user/%d", user);
    if (lstat(user_folder, &status) != 0)
        err(1, "couldn't stat %s", user_folder);
    char *home = xasprintf("%s/%s", user_folder, name);
    if (lstat(home, &status) != 0)
        err(1, "couldn't stat %s", home);

    become_app(&package, uid);
    if (chdir(home) != 0)
        err(1, "couldn't chdir to package's data directory '%s'", home);
    setenv("HOME", home, 1);
    setenv("PATH", "/system/bin", 1);
    if (!command[0])
        execl("/system/bin/sh", "sh", NULL);
    else
        execvp(command[0], command);
    err(1, "exec failed for %s", command[0] ? command[0] : "sh");
}

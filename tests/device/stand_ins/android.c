#include "tests/device/stand_ins/android.h"

#include <err.h>
#include <grp.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/base/io.h"
#include "common/base/memory.h"

FILE *packages_open(void)
{
    gid_t group = getegid();
    if (getuid() != 0 && setegid(AID_PACKAGE_INFO) != 0)
        err(1, "setegid(AID_PACKAGE_INFO) failed");
    FILE *list = fopen("/data/system/packages.list", "re");
    if (!list || setegid(group) != 0)
        err(1, "packagelist_parse failed");
    return list;
}

bool packages_next(FILE *list, struct package *package)
{
    int debuggable, profileable;
    if (fscanf(list, "%127s %u %d %*s %*s %*s %d %u%*[^\n]", package->name, &package->app_id, &debuggable,
               &profileable, &package->version) != 5)
        return false;
    package->debuggable = debuggable;
    package->profileable = profileable;
    return true;
}

bool package_find(const char *name, struct package *package)
{
    FILE *list = packages_open();
    bool found = false;
    while (!found && packages_next(list, package))
        found = strcmp(package->name, name) == 0;
    fclose(list);
    return found;
}

char *package_apk_path(const struct package *package)
{
    return xasprintf(APP_FILE, package->name, "base.apk");
}

int api_level(void)
{
    char value[16];
    return io_read_text(value, sizeof value, "/dev/__properties__/ro.build.version.sdk") ? atoi(value) : 0;
}

void become(uid_t uid, gid_t gid, const gid_t *groups, size_t group_count)
{
    if (setgroups(group_count, groups) != 0 || setresgid(gid, gid, gid) != 0 || setresuid(uid, uid, uid) != 0)
        err(1, "cannot become uid %u", uid);
}

static struct sockaddr_un address_of(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    return address;
}

int socket_bind(const char *path, int type, gid_t group, mode_t mode)
{
    struct sockaddr_un address = address_of(path);
    int fd = socket(AF_UNIX, type, 0);
    if (bind(fd, (struct sockaddr *)&address, sizeof(address)) != 0 || chown(path, 0, group) != 0 ||
        chmod(path, mode) != 0)
        err(1, "%s", path);
    return fd;
}

int socket_connect(const char *path, int type)
{
    struct sockaddr_un address = address_of(path);
    int fd = socket(AF_UNIX, type, 0);
    if (connect(fd, (struct sockaddr *)&address, sizeof(address)) != 0)
        err(1, "%s", path);
    return fd;
}

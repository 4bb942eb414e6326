#include "client/os/ownership.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/os/system.h"
#include "common/base/io.h"
#include "common/base/text.h"

bool ownership_is_root(void)
{
    return geteuid() == 0;
}

static bool read_sudo_id(const char *variable, uint64_t *id)
{
    return geteuid() == 0 && text_to_number(system_variable(variable, ""), UINT32_MAX - 1, id);
}

bool ownership_is_users(unsigned uid)
{
    uint64_t user;
    return uid == geteuid() || (read_sudo_id("SUDO_UID", &user) && uid == user);
}

void ownership_give(int fd)
{
    uint64_t user, group;
    struct stat status;
    if (!read_sudo_id("SUDO_UID", &user) || fstat(fd, &status) < 0)
        return;
    // A group that came from the folder stays.
    bool has_group = status.st_gid == getegid() && read_sudo_id("SUDO_GID", &group);
    (void)!fchown(fd, user, has_group ? group : status.st_gid);
}

int ownership_make_file(const char *path, unsigned mode)
{
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd >= 0)
        ownership_give(fd);
    return fd;
}

bool ownership_make_folder(const char *path, unsigned mode)
{
    if (mkdir(path, mode) < 0)
        return false;
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0)
        ownership_give(fd);
    io_close(&fd);
    return true;
}

bool ownership_let_all_run(const char *path)
{
    return chmod(path, 0755) == 0;
}

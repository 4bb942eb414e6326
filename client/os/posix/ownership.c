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

// Where the file system has owners.
static void give(int fd)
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
        give(fd);
    return fd;
}

int ownership_make_public_file(const char *path, const char *replaced)
{
    struct stat old;
    bool replaces = lstat(replaced, &old) == 0 && S_ISREG(old.st_mode);
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, replaces ? PRIVATE_FILE_MODE : 0666);
    if (fd >= 0 && replaces) {
        bool has_group = fchown(fd, old.st_uid, old.st_gid) == 0 || fchown(fd, -1, old.st_gid) == 0;
        // Another group gets no more than everybody had.
        fchmod(fd, old.st_mode & (has_group ? 0666 : 0606 | (old.st_mode & 0006) << 3));
    }
    return fd;
}

bool ownership_make_folder(const char *path, unsigned mode)
{
    if (mkdir(path, mode) < 0)
        return false;
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0)
        give(fd);
    io_close(&fd);
    return true;
}

bool ownership_let_all_run(const char *path)
{
    return chmod(path, 0755) == 0;
}

#include "daemon/sessions/store/state_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/base/io.h"
#include "common/base/memory.h"
#include "daemon/tracer/journal.h"

// Several commits to the catalogue.
#define RESERVE_BYTES (128 << 10)
// Beside a file's own bytes: the rest of its last block, a closing chunk and the catalogue.
#define SLACK_BYTES (1 << 20)

struct state_dir {
    char *path;
    int fd, lock_fd, recordings_fd, reserve_fd;
};

// A failure shows when the folder is opened.
static int open_folders(const char *path)
{
    char *partial = xstrdup(path);
    for (char *slash = partial; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(partial, 0755);
    }
    free(partial);
    return mkdir(path, 0700) == 0 || errno == EEXIST ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
}

static bool make_subfolder(const struct state_dir *dir, const char *name)
{
    return mkdirat(dir->fd, name, 0700) == 0 ? fsync(dir->fd) == 0 : errno == EEXIST;
}

static bool prepare(struct state_dir *dir, const char *path, struct error *error)
{
    const int flags = O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW;
    if ((dir->fd = open_folders(path)) < 0 || !(dir->path = realpath(path, NULL)) ||
        (dir->lock_fd = openat(dir->fd, "lock", flags, 0600)) < 0)
        return FAIL_ERRNO(error, "cannot use %s as the state directory", path);
    if (flock(dir->lock_fd, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK
                   ? FAIL(error, ERROR_BUSY, "another perfd is already using the state directory %s", path)
                   : FAIL_ERRNO(error, "cannot lock the state directory %s", path);

    return (make_subfolder(dir, "recordings") && make_subfolder(dir, "trash") &&
            (dir->recordings_fd = openat(dir->fd, "recordings", O_RDONLY | O_DIRECTORY | O_CLOEXEC)) >= 0 &&
            (dir->reserve_fd = openat(dir->fd, "reserve", flags, 0600)) >= 0) ||
           FAIL_ERRNO(error, "cannot set up the state directory %s", path);
}

struct state_dir *state_dir_open(const char *path, struct error *error)
{
    struct state_dir *dir = NEW(struct state_dir);
    dir->fd = dir->lock_fd = dir->recordings_fd = dir->reserve_fd = -1;
    if (!prepare(dir, path, error)) {
        state_dir_close(dir);
        return NULL;
    }
    return dir;
}

void state_dir_close(struct state_dir *dir)
{
    if (!dir)
        return;
    io_close(&dir->reserve_fd);
    io_close(&dir->recordings_fd);
    io_close(&dir->lock_fd);
    io_close(&dir->fd);
    free(dir->path);
    free(dir);
}

const char *state_dir_path(const struct state_dir *dir)
{
    return dir->path;
}

bool state_dir_is_own(const struct state_dir *dir)
{
    struct stat folder, recordings;
    return fstat(dir->fd, &folder) == 0 && fstat(dir->recordings_fd, &recordings) == 0 &&
           folder.st_uid == geteuid() && recordings.st_uid == geteuid();
}

char *state_dir_catalog_path(const struct state_dir *dir)
{
    return xasprintf("%s/catalog.db", dir->path);
}

char *state_dir_recording_path(const struct state_dir *dir, const char *id)
{
    return xasprintf("%s/recordings/%s.perfd", dir->path, id);
}

char *state_dir_ring_path(const struct state_dir *dir, const char *id)
{
    return xasprintf("%s/recordings/%s.ring", dir->path, id);
}

char *state_dir_trash_path(const struct state_dir *dir, const char *id)
{
    return xasprintf("%s/trash/%s", dir->path, id);
}

int state_dir_recordings_fd(const struct state_dir *dir)
{
    return dir->recordings_fd;
}

int state_dir_open_journal(const struct state_dir *dir, struct error *error)
{
    int fd = openat(dir->fd, JOURNAL_NAME, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0)
        error_set_errno(error, "cannot open %s/" JOURNAL_NAME, dir->path);
    return fd;
}

uint64_t state_dir_free_bytes(const struct state_dir *dir)
{
    struct statvfs disk;
    return fstatvfs(dir->fd, &disk) == 0 ? (uint64_t)disk.f_bavail * disk.f_frsize : 0;
}

uint64_t state_dir_disk_bytes(const struct state_dir *dir)
{
    struct statvfs disk;
    return fstatvfs(dir->fd, &disk) == 0 && disk.f_blocks ? (uint64_t)disk.f_blocks * disk.f_frsize
                                                          : UINT64_MAX;
}

bool state_dir_has_room(const struct state_dir *dir, uint64_t bytes)
{
    return state_dir_free_bytes(dir) >= bytes + SLACK_BYTES || state_dir_disk_bytes(dir) == UINT64_MAX;
}

bool state_dir_take_reserve(struct state_dir *dir, struct error *error)
{
    for (off_t size = RESERVE_BYTES; size > 0; size -= RESERVE_BYTES / 8) {
        int cause = posix_fallocate(dir->reserve_fd, 0, size);
        if (cause == 0)
            return size == RESERVE_BYTES;
        errno = cause;
        error_set_errno(error, "cannot record in %s", dir->path);
    }
    return false;
}

bool state_dir_release_reserve(struct state_dir *dir)
{
    return ftruncate(dir->reserve_fd, 0) == 0;
}

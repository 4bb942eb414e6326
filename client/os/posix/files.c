#include "client/os/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/memory.h"

static struct file_status describe(int result, const struct stat *status)
{
    if (result < 0)
        return (struct file_status){0};
    mode_t mode = status->st_mode;
    enum file_kind kind = S_ISREG(mode) ? FILE_REGULAR : S_ISDIR(mode) ? FILE_FOLDER : FILE_OTHER;
    return (struct file_status){
        .kind = kind,
        .size = status->st_size,
        .modified_unix_ns = timespec_ns(status->st_mtim),
        .changed_unix_ns = timespec_ns(status->st_ctim),
        .volume = status->st_dev,
        .number = status->st_ino,
        .is_pipe = S_ISFIFO(mode),
        .is_read_only = !(mode & (S_IWUSR | S_IWGRP | S_IWOTH)),
        .is_for_group = mode & S_ISGID && mode & S_IRGRP,
    };
}

struct file_status file_status(const char *path)
{
    struct stat status;
    return describe(stat(path, &status), &status);
}

struct file_status file_status_of_link(const char *path)
{
    struct stat status;
    return describe(lstat(path, &status), &status);
}

struct file_status file_status_of_open(int fd)
{
    struct stat status;
    return describe(fstat(fd, &status), &status);
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool file_is_readable(const char *path)
{
    return access(path, file_status(path).kind == FILE_FOLDER ? R_OK | X_OK : R_OK) == 0;
}

bool file_refuses_writing(const char *path)
{
    return access(path, W_OK) < 0 && errno == EACCES;
}

int file_open(const char *path)
{
    return open(path, O_RDONLY | O_CLOEXEC);
}

int file_open_untrusted(const char *path)
{
    return open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
}

bool file_is_seekable(int fd)
{
    return lseek(fd, 0, SEEK_CUR) >= 0;
}

bool file_copy_time(int from, int to)
{
    struct stat status;
    return fstat(from, &status) == 0 &&
           futimens(to, (struct timespec[]){status.st_atim, status.st_mtim}) == 0;
}

uint64_t file_free_bytes(int fd)
{
    struct statvfs disk;
    return fstatvfs(fd, &disk) == 0 && disk.f_blocks ? (uint64_t)disk.f_bavail * disk.f_frsize : UINT64_MAX;
}

bool file_list_names(const char *folder, string_list *names)
{
    DIR *entries = opendir(folder);
    if (!entries)
        return false;
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            VEC_PUSH(names, xstrdup(entry->d_name));
    closedir(entries);
    return true;
}

bool file_rename(const char *from, const char *to)
{
    return rename(from, to) == 0;
}

bool file_truncate(FILE *file)
{
    return ftruncate(fileno(file), 0) == 0;
}

bool file_sync(FILE *file)
{
    return fsync(fileno(file)) == 0;
}

void file_remove_folder_if_empty(const char *path)
{
    rmdir(path);
}

int file_open_folder(const char *path)
{
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

int file_open_to_lock(const char *path)
{
    return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

bool file_lock(int fd, enum file_lock lock)
{
    return flock(fd, (lock == LOCK_SHARED ? LOCK_SH : LOCK_EX) |
                         (lock == LOCK_EXCLUSIVE_WAITING ? 0 : LOCK_NB)) == 0;
}

#include "client/os/destination.h"

#include <ctype.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "client/os/ownership.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/recording/chunk.h"

static bool begins_with(const char *path, const char *magic)
{
    char start[sizeof RECORDING_MAGIC];
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool begins = io_read_all(fd, start, strlen(magic)) == (ssize_t)strlen(magic) &&
                  memcmp(start, magic, strlen(magic)) == 0;
    io_close(&fd);
    return begins;
}

// By its mode, since root may write to any file.
static bool is_read_only(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !(status.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH));
}

static bool check_replaceable(const struct destination *destination, struct error *error)
{
    const char *path = destination->path;
    if (is_read_only(path) || (access(path, W_OK) < 0 && errno == EACCES))
        return FAIL(error, ERROR_PERMISSION, "%s is read-only; name another file, or delete it first", path);
    if (begins_with(path, ELFMAG) || begins_with(path, "#!"))
        return FAIL(error, ERROR_USAGE, "%s is a program; name another file with -o", path);
    return destination->kind != DESTINATION_DERIVED || !begins_with(path, RECORDING_MAGIC) ||
           FAIL(error, ERROR_USAGE, "%s is a recording; name another file with -o", path);
}

// The file behind it is open already, so replacing that would lose what else is written there.
static bool names_descriptor(const char *path)
{
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stderr") == 0 || text_starts_with(path, "/dev/fd/") ||
           text_starts_with(path, "/proc/self/fd/");
}

bool destination_choose(struct destination *destination, const char *path, enum destination_kind kind,
                        struct error *error)
{
    *destination = (struct destination){.path = xstrdup(path), .kind = kind};
    if (!*path)
        return FAIL(error, ERROR_USAGE, "the output file's name is empty");
    if (names_descriptor(path))
        return true;
    // Unlike realpath, stat refuses a link that another user has planted in a folder such as /tmp.
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (!exists && errno != ENOENT)
        return FAIL_ERRNO(error, "cannot write %s", path);
    if (exists && !S_ISREG(status.st_mode))
        return true;

    bool is_link = exists && lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
    if (!(destination->target = is_link ? realpath(path, NULL) : xstrdup(path)))
        return FAIL_ERRNO(error, "cannot write %s", path);
    destination->was_taken = kind != DESTINATION_RUN && lstat(destination->target, &destination->found) == 0;
    return !exists || kind == DESTINATION_DEFAULT || kind == DESTINATION_RUN ||
           check_replaceable(destination, error);
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool destination_would_destroy(const struct destination *destination, const char *path)
{
    struct stat status;
    return destination->was_taken && destination->kind != DESTINATION_DEFAULT && stat(path, &status) == 0 &&
           is_same_file(&status, &destination->found) && !begins_with(path, RECORDING_MAGIC);
}

// Of all the perfctls that found this file, only one gets past here: the lock lasts until it is replaced.
static bool lock_if_unchanged(const struct destination *destination, int *lock)
{
    *lock = open(destination->target, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat now;
    return (flock(*lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) &&
           lstat(destination->target, &now) == 0 && is_same_file(&now, &destination->found) &&
           timespec_ns(now.st_mtim) == timespec_ns(destination->found.st_mtim) &&
           !is_read_only(destination->target);
}

static void keep_as_old(const char *path)
{
    char *old = xasprintf("%s.old", path);
    if (!is_read_only(old))
        rename(path, old);
    free(old);
}

// x.perfd gives x-2.perfd, x-3.perfd and so on; run-001.perfd gives run-002.perfd.
static char *later_name(const char *path, bool is_numbered, unsigned step)
{
    const char *name = text_basename(path), *extension = strchr(name + 1, '.');
    extension = !extension ? name + strlen(name) : is_numbered ? extension : strrchr(name, '.');
    const char *digits = extension;
    while (is_numbered && digits > name && isdigit((unsigned char)digits[-1]))
        digits--;
    return xasprintf("%.*s%s%0*lu%s", (int)(digits - path), path, is_numbered ? "" : "-",
                     (int)(extension - digits), (is_numbered ? strtoul(digits, NULL, 10) : 1) + step,
                     extension);
}

// An empty file reserves the name, since Android's shell and FAT have no hard links.
static bool take_free_name(struct destination *destination, const char *source)
{
    char *name = xstrdup(destination->target);
    int fd;
    for (unsigned step = 1; (fd = ownership_make_file(name, PRIVATE_FILE_MODE)) < 0 && errno == EEXIST;) {
        free(name);
        name = later_name(destination->target, destination->kind == DESTINATION_RUN, step++);
    }
    bool taken = fd >= 0 && rename(source, name) == 0;
    if (fd >= 0 && !taken)
        unlink(name);
    io_close(&fd);
    if (taken && strcmp(name, destination->target) != 0) {
        free(destination->path);
        destination->path = xstrdup(name);
    }
    free(name);
    return taken;
}

bool destination_take(struct destination *destination, const char *source)
{
    int lock = -1;
    bool replaces = destination->kind == DESTINATION_DERIVED ||
                    (destination->was_taken && lock_if_unchanged(destination, &lock));
    if (replaces && destination->kind == DESTINATION_DEFAULT) {
        keep_as_old(destination->target);
        replaces = false;
    }
    bool taken = replaces ? rename(source, destination->target) == 0 : take_free_name(destination, source);
    io_close(&lock);
    return taken;
}

void destination_free(struct destination *destination)
{
    free(destination->path);
    free(destination->target);
    *destination = (struct destination){0};
}

#include "client/os/destination.h"

#include <ctype.h>
#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "client/os/ownership.h"
#include "client/os/paths.h"
#include "common/base/io.h"
#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/recording/chunk.h"

#define WINDOWS_PROGRAM_MAGIC "MZ"

static bool begins_with(const char *path, const char *magic)
{
    char start[sizeof RECORDING_MAGIC];
    int fd = file_status(path).kind == FILE_REGULAR ? file_open(path) : -1;
    bool begins = io_read_all(fd, start, strlen(magic)) == (ssize_t)strlen(magic) &&
                  memcmp(start, magic, strlen(magic)) == 0;
    io_close(&fd);
    return begins;
}

static bool check_replaceable(const struct destination *destination, struct error *error)
{
    const char *path = destination->path;
    if (file_status(path).is_read_only || file_refuses_writing(path))
        return FAIL(error, ERROR_PERMISSION, "%s is read-only; name another file, or delete it first", path);
    if (begins_with(path, ELFMAG) || begins_with(path, "#!") || begins_with(path, WINDOWS_PROGRAM_MAGIC))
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
    // Unlike path_resolve, this refuses a link that another user has planted in a folder such as /tmp.
    enum file_kind found = file_status(path).kind;
    bool exists = found != FILE_MISSING;
    if (!exists && errno != ENOENT)
        return FAIL_ERRNO(error, "cannot write %s", path);
    if (exists && found != FILE_REGULAR)
        return true;

    bool is_link = exists && file_status_of_link(path).kind == FILE_OTHER;
    if (!(destination->target = is_link ? path_resolve(path) : xstrdup(path)))
        return FAIL_ERRNO(error, "cannot write %s", path);
    destination->found = file_status_of_link(destination->target);
    destination->was_taken = kind != DESTINATION_RUN && destination->found.kind != FILE_MISSING;
    return !exists || kind == DESTINATION_DEFAULT || kind == DESTINATION_RUN ||
           check_replaceable(destination, error);
}

bool destination_would_destroy(const struct destination *destination, const char *path)
{
    return destination->was_taken && destination->kind != DESTINATION_DEFAULT &&
           file_is_same(file_status(path), destination->found) && !begins_with(path, RECORDING_MAGIC);
}

// Of all the perfctls that found this file, only one gets past here: the lock lasts until it is replaced.
static bool lock_if_unchanged(const struct destination *destination, int *lock)
{
    *lock = file_open_to_lock(destination->target);
    if (!file_lock(*lock, LOCK_EXCLUSIVE) && errno == EWOULDBLOCK)
        return false;
    struct file_status now = file_status_of_link(destination->target);
    return file_is_same(now, destination->found) &&
           now.modified_unix_ns == destination->found.modified_unix_ns &&
           !file_status(destination->target).is_read_only;
}

static void keep_as_old(const char *path)
{
    char *old = xasprintf("%s.old", path);
    if (!file_status(old).is_read_only)
        file_rename(path, old);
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
    bool is_reserved = fd >= 0;
    io_close(&fd);
    bool taken = is_reserved && file_rename(source, name);
    if (is_reserved && !taken)
        remove(name);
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
    bool taken = replaces && file_rename(source, destination->target);
    // Windows keeps a file that another program has open, and a recording must not be lost for that.
    if (!replaces ||
        (!taken && destination->kind != DESTINATION_DERIVED && (errno == EACCES || errno == EBUSY)))
        taken = take_free_name(destination, source);
    io_close(&lock);
    return taken;
}

void destination_free(struct destination *destination)
{
    free(destination->path);
    free(destination->target);
    *destination = (struct destination){0};
}

#include "client/os/output_file.h"

#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/os/files.h"
#include "client/os/interrupts.h"
#include "client/os/ownership.h"
#include "client/os/system.h"
#include "common/base/memory.h"

struct output_file {
    struct destination *destination, own_destination;
    char *temporary_path; // NULL when writing straight to a device, a pipe or a descriptor
    FILE *stream;
};

static FILE *open_temporary(struct output_file *file)
{
    char *path = xasprintf("%s.XXXXXX", file->destination->target);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0) {
        free(path);
        return NULL;
    }
    interrupts_delete_at_exit(file->temporary_path = path);
    return must_allocate(fdopen(fd, "w"));
}

static void make_public(int fd, const struct destination *destination)
{
    mode_t mask = umask(0), mode = 0666 & ~mask;
    umask(mask);
    const struct stat *old = &destination->found;
    if (destination->was_taken && S_ISREG(old->st_mode)) {
        bool has_group = fchown(fd, old->st_uid, old->st_gid) == 0 || fchown(fd, -1, old->st_gid) == 0;
        // Another group gets no more than everybody had.
        mode = old->st_mode & (has_group ? 0666 : 0606 | (old->st_mode & 0006) << 3);
    }
    fchmod(fd, mode);
}

// Takes over `file`.
static struct output_file *open_stream(struct output_file *file, bool is_public, struct error *error)
{
    const struct destination *destination = file->destination;
    file->stream = destination->target                   ? open_temporary(file)
                   : strcmp(destination->path, "-") == 0 ? stdout
                                                         : fopen(destination->path, "ae");
    if (!file->stream) {
        error_set_errno(error, "cannot write %s", destination->path);
        output_file_discard(file);
        return NULL;
    }
    if (file->temporary_path && is_public)
        make_public(fileno(file->stream), destination);
    else if (file->temporary_path)
        ownership_give(fileno(file->stream));
    return file;
}

static struct output_file *open_derived(const char *path, bool is_public, struct error *error)
{
    struct output_file *file = NEW(struct output_file);
    file->destination = &file->own_destination;
    if (destination_choose(file->destination, path, DESTINATION_DERIVED, error))
        return open_stream(file, is_public, error);
    output_file_discard(file);
    return NULL;
}

struct output_file *output_file_open(const char *path, struct error *error)
{
    return open_derived(path, false, error);
}

struct output_file *output_file_open_public(const char *path, struct error *error)
{
    return open_derived(path, true, error);
}

struct output_file *output_file_open_at(struct destination *destination, struct error *error)
{
    struct output_file *file = NEW(struct output_file);
    file->destination = destination;
    return open_stream(file, false, error);
}

bool output_file_check(struct destination *destination, struct error *error)
{
    // A pipe's reader would take the closing for the end.
    struct stat status;
    if (stat(destination->path, &status) == 0 && S_ISFIFO(status.st_mode))
        return true;
    struct output_file *file = output_file_open_at(destination, error);
    bool opened = file;
    output_file_discard(file);
    return opened;
}

bool output_file_check_distinct(const char *path, const char *recording, struct error *error)
{
    struct stat first, second;
    char *file = xstrndup(recording, file_path_length(recording));
    bool both_exist = stat(path, &first) == 0 && stat(file, &second) == 0;
    free(file);
    return !both_exist || first.st_dev != second.st_dev || first.st_ino != second.st_ino ||
           FAIL(error, ERROR_USAGE, "%s is the recording itself; name another file with -o", path);
}

FILE *output_file_stream(const struct output_file *file)
{
    return file->stream;
}

static bool publish(struct output_file *file)
{
    if (fsync(fileno(file->stream)) < 0 || !destination_take(file->destination, file->temporary_path))
        return false;
    interrupts_delete_at_exit(NULL);
    // Not every file system can sync a directory, and the file is whole either way.
    system_sync_path(dirname(file->temporary_path));
    free(file->temporary_path);
    file->temporary_path = NULL;
    return true;
}

bool output_file_commit(struct output_file *file, struct error *error)
{
    bool written =
        fflush(file->stream) == 0 && !ferror(file->stream) && (!file->temporary_path || publish(file));
    if (!written)
        error_set_errno(error, "cannot write %s",
                        file->stream == stdout ? "standard output" : file->destination->path);
    output_file_discard(file);
    return written;
}

void output_file_discard(struct output_file *file)
{
    if (!file)
        return;
    if (file->stream && file->stream != stdout)
        fclose(file->stream);
    if (file->temporary_path)
        unlink(file->temporary_path);
    interrupts_delete_at_exit(NULL);
    free(file->temporary_path);
    destination_free(&file->own_destination);
    free(file);
}

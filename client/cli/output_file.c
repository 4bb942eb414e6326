#include "client/cli/output_file.h"

#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/cli/system.h"
#include "common/base/memory.h"

struct output_file {
    char *path;
    char *temporary_path; // NULL when writing straight to a device, a pipe or standard output
    FILE *stream;
};

static FILE *open_temporary(struct output_file *file)
{
    // Replace a link's target, not the link.
    char *resolved = realpath(file->path, NULL);
    if (resolved) {
        free(file->path);
        file->path = resolved;
    }
    char *path = xasprintf("%s.XXXXXX", file->path);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0) {
        free(path);
        return NULL;
    }
    file->temporary_path = path;
    mode_t mask = umask(0);
    umask(mask);
    fchmod(fd, 0666 & ~mask);
    return must_allocate(fdopen(fd, "w"));
}

struct output_file *output_file_open(const char *path, struct error *error)
{
    if (!*path) {
        error_set(error, ERROR_USAGE, "the output file's name is empty");
        return NULL;
    }
    struct output_file *file = NEW(struct output_file);
    file->path = xstrdup(path);
    struct stat status;
    if (strcmp(path, "-") == 0)
        file->stream = stdout;
    else if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        file->stream = fopen(path, "we");
    else
        file->stream = open_temporary(file);

    if (!file->stream) {
        error_set_errno(error, "cannot write %s", path);
        output_file_discard(file);
        return NULL;
    }
    return file;
}

bool output_file_check(const char *path, struct error *error)
{
    // A pipe's reader would take the closing for the end.
    struct stat status;
    if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
        return true;
    struct output_file *file = output_file_open(path, error);
    bool opened = file;
    output_file_discard(file);
    return opened;
}

bool output_file_check_distinct(const char *path, const char *recording, struct error *error)
{
    struct stat first, second;
    return stat(path, &first) < 0 || stat(recording, &second) < 0 || first.st_dev != second.st_dev ||
           first.st_ino != second.st_ino ||
           FAIL(error, ERROR_USAGE, "%s is the recording itself; name another file with -o", path);
}

FILE *output_file_stream(const struct output_file *file)
{
    return file->stream;
}

static bool publish(struct output_file *file)
{
    if (fsync(fileno(file->stream)) < 0 || rename(file->temporary_path, file->path) < 0)
        return false;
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
        error_set_errno(error, "cannot write %s", file->stream == stdout ? "standard output" : file->path);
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
    free(file->temporary_path);
    free(file->path);
    free(file);
}

#include "client/os/output_file.h"

#include <errno.h>
#include <string.h>

#include "client/os/files.h"
#include "client/os/interrupts.h"
#include "client/os/ownership.h"
#include "client/os/paths.h"
#include "client/os/system.h"
#include "common/base/memory.h"

struct output_file {
    struct destination *destination, own_destination;
    char *temporary_path; // NULL when writing straight to a device, a pipe or a descriptor
    FILE *stream;
};

static FILE *open_temporary(struct output_file *file, bool is_public)
{
    const char *target = file->destination->target;
    char *path = NULL;
    int fd;
    do {
        free(path);
        path = xasprintf("%s.%.6s", target, system_token().text);
        fd = is_public ? ownership_make_public_file(path, target)
                       : ownership_make_file(path, PRIVATE_FILE_MODE);
    } while (fd < 0 && errno == EEXIST);
    if (fd < 0) {
        free(path);
        return NULL;
    }
    interrupts_delete_at_exit(file->temporary_path = path);
    return must_allocate(fdopen(fd, "w"));
}

// Takes over `file`.
static struct output_file *open_stream(struct output_file *file, bool is_public, struct error *error)
{
    const struct destination *destination = file->destination;
    file->stream = destination->target                   ? open_temporary(file, is_public)
                   : strcmp(destination->path, "-") == 0 ? stdout
                                                         : fopen(destination->path, "ae");
    if (!file->stream) {
        error_set_errno(error, "cannot write %s", destination->path);
        output_file_discard(file);
        return NULL;
    }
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
    if (file_status(destination->path).is_pipe)
        return true;
    struct output_file *file = output_file_open_at(destination, error);
    bool opened = file;
    output_file_discard(file);
    return opened;
}

bool output_file_check_distinct(const char *path, const char *recording, struct error *error)
{
    char *file = xstrndup(recording, file_path_length(recording));
    bool is_same = file_is_same(file_status(path), file_status(file));
    free(file);
    return !is_same ||
           FAIL(error, ERROR_USAGE, "%s is the recording itself; name another file with -o", path);
}

FILE *output_file_stream(const struct output_file *file)
{
    return file->stream;
}

static bool publish(struct output_file *file)
{
    if (!file_sync(file->stream) || !destination_take(file->destination, file->temporary_path))
        return false;
    interrupts_delete_at_exit(NULL);
    // Not every file system can sync a directory, and the file is whole either way.
    char *folder = path_parent(file->temporary_path);
    system_sync_path(folder);
    free(folder);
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
        remove(file->temporary_path);
    interrupts_delete_at_exit(NULL);
    free(file->temporary_path);
    destination_free(&file->own_destination);
    free(file);
}

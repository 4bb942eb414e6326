#include "client/device/binaries.h"

#include <errno.h>
#include <string.h>

#include "client/device/transport/adb_shell.h"
#include "client/load/naming/symbol_files.h"
#include "client/os/files.h"
#include "client/os/interrupts.h"
#include "client/os/ownership.h"
#include "client/os/paths.h"
#include "client/os/system.h"
#include "client/text/layout.h"
#include "client/text/print.h"
#include "common/base/io.h"
#include "common/base/text.h"
#include "common/symbols/zip.h"

// One file on the device. An APK may hold several of the libraries.
struct wanted {
    const char *serial, *path;
    VEC(const struct profile_library *) libraries;
};

// Makes the folders on the way to a file, below the first `root_length` bytes of its path. A link among them
// could lead anywhere.
static bool make_parent_folders(char *path, size_t root_length, struct error *error)
{
    for (char *slash = path + root_length; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        bool made = (ownership_make_folder(path, PRIVATE_FOLDER_MODE) || errno == EEXIST ||
                     FAIL_ERRNO(error, "cannot create %s", path)) &&
                    (file_status_of_link(path).kind == FILE_FOLDER ||
                     FAIL(error, ERROR_INVALID, "%s is a link or a file", path));
        *slash = '/';
        if (!made)
            return false;
    }
    return true;
}

static bool size_at_source(const struct wanted *file, uint64_t *size, struct error *error)
{
    if (file->serial)
        return adb_shell_file_size(file->serial, file->path, size, error);
    struct file_status status = file_status(file->path);
    if (status.kind == FILE_MISSING)
        return FAIL_ERRNO(error, "cannot read it");
    *size = status.size;
    return status.kind == FILE_REGULAR || FAIL(error, ERROR_INVALID, "it is not a regular file");
}

static bool copy_from_source(const struct wanted *file, uint64_t size, int out, struct error *error)
{
    if (file->serial)
        return adb_shell_pull(file->serial, file->path, size, out, error);
    int fd = file_open(file->path);
    char piece[64 << 10];
    ssize_t count = fd < 0 ? -1 : 0;
    while (fd >= 0 && size > 0 && (count = io_read_all(fd, piece, MIN(size, sizeof piece))) > 0 &&
           io_write_all(out, piece, count))
        size -= count;
    io_close(&fd);
    return size == 0 ||
           (count == 0 ? FAIL(error, ERROR_IO, "it shrank meanwhile") : FAIL_ERRNO(error, "cannot copy it"));
}

// A recording can name any path, and the folder may be passed on to others.
static bool holds_code(int fd)
{
    static const char magics[][4] = {ELFMAG, "PK\3\4", "dex\n", "vdex"};
    char start[sizeof *magics];
    for (size_t i = 0; i < COUNT_OF(magics); i++)
        if (io_read_at(fd, start, sizeof start, 0) == sizeof start &&
            memcmp(start, magics[i], sizeof start) == 0)
            return true;
    return false;
}

static bool has_build_ids(const struct wanted *file)
{
    VEC_EACH (library, &file->libraries)
        if (*(*library)->build_id)
            return true;
    return false;
}

static bool is_recorded_build(const struct wanted *file, const char *copy)
{
    bool same = true;
    VEC_EACH (library, &file->libraries) {
        if (!*(*library)->build_id)
            continue;
        struct error ignored;
        char *path = xasprintf("%s%s", copy, (*library)->path + strlen(file->path));
        struct elf_image *image = elf_image_open_path(path, &ignored);
        same &= image && symbol_file_has_id(image, (*library)->build_id);
        elf_image_close(image);
        free(path);
    }
    return same;
}

static bool fetch(const struct wanted *file, uint64_t size, const char *destination, struct error *error)
{
    int folder_length = (int)(text_basename(destination) - destination);
    char *scratch = xasprintf("%.*s.perfctl-%s", folder_length, destination, system_token().text);
    int fd = ownership_make_file(scratch, PRIVATE_FILE_MODE);
    interrupts_delete_at_exit(scratch);
    bool fetched = (fd >= 0 || FAIL_ERRNO(error, "cannot write %s", destination)) &&
                   copy_from_source(file, size, fd, error) &&
                   (holds_code(fd) || FAIL(error, ERROR_INVALID, "it is not an ELF, zip or dex file")) &&
                   (is_recorded_build(file, scratch) ||
                    FAIL(error, ERROR_INVALID, "it has been replaced since, and has another build id")) &&
                   (file_rename(scratch, destination) || FAIL_ERRNO(error, "cannot write %s", destination));
    if (!fetched)
        remove(scratch);
    io_close(&fd);
    interrupts_delete_at_exit(NULL);
    free(scratch);
    return fetched;
}

// Returns "copied", "present" or NULL. A file without a build id is known by its size.
static const char *bring(const struct wanted *file, char *destination, size_t root_length,
                         struct error *error)
{
    if (!path_stays_inside(file->path)) {
        error_set(error, ERROR_INVALID, "its path leads outside the folder");
        return NULL;
    }
    struct file_status status = file_status_of_link(destination);
    bool exists = status.kind == FILE_REGULAR;
    if (exists && has_build_ids(file) && is_recorded_build(file, destination))
        return "present";
    uint64_t size;
    if (!size_at_source(file, &size, error))
        return NULL;
    if (exists && !has_build_ids(file) && status.size == size)
        return "present";
    return make_parent_folders(destination, root_length, error) && fetch(file, size, destination, error)
               ? "copied"
               : NULL;
}

typedef VEC(struct wanted) wanted_list;

static wanted_list list_wanted(const struct profile *profile, const char *serial, struct key_table *paths)
{
    wanted_list files = {0};
    VEC_EACH (library, &profile->libraries) {
        if ((library->kind != CODE_FILE && library->kind != CODE_DEX) || library->path[0] != '/' ||
            library->is_duplicate)
            continue;
        const char *entry = strstr(library->path, ZIP_SEPARATOR);
        uint32_t id = key_table_intern(paths, library->path,
                                       entry ? (size_t)(entry - library->path) : strlen(library->path));
        if (id >= files.count)
            VEC_PUSH(&files, (struct wanted){.serial = serial, .path = key_table_text(paths, id)});
        VEC_PUSH(&files.items[id].libraries, library);
    }
    return files;
}

json_t *binaries_pull(const struct profile *profile, const char *serial, const char *folder,
                      struct error *error)
{
    if (!ownership_make_folder(folder, PRIVATE_FOLDER_MODE) && errno != EEXIST) {
        error_set_errno(error, "cannot create %s", folder);
        return NULL;
    }
    if (!system_is_folder(folder)) {
        error_set(error, ERROR_INVALID, "--binaries needs a folder, and %s is not one", folder);
        return NULL;
    }
    struct key_table paths = {0};
    wanted_list files = list_wanted(profile, serial, &paths);
    json_t *results = json_array();
    size_t copied = 0, present = 0;
    VEC_EACH (file, &files) {
        char *destination = xasprintf("%s%s", folder, file->path);
        const char *state = results ? bring(file, destination, strlen(folder), error) : NULL;
        if (!state && (error_is(error, ERROR_UNREACHABLE) || error_is(error, ERROR_DISK_FULL))) {
            json_decref(results);
            results = NULL;
        } else if (state) {
            ++*(strcmp(state, "copied") == 0 ? &copied : &present);
        } else {
            print_note("%s was not copied: %s", file->path, error->message);
        }
        json_array_append_new(results, json_pack("{s:o,s:s,s:o}", "path", json_text(file->path), "state",
                                                 state ? state : "failed", state ? "file" : "message",
                                                 json_text(state ? destination : error->message)));
        free(destination);
        VEC_FREE(&file->libraries);
    }
    if (results)
        print_note("copied %zu file%s to %s; %zu more had been copied before", copied, plural(copied), folder,
                   present);
    VEC_FREE(&files);
    key_table_free(&paths);
    return results;
}

#include "client/lab/stored_file.h"

#include <errno.h>
#include <string.h>

#include "client/device/transport/requests.h"
#include "client/os/files.h"
#include "client/os/ownership.h"
#include "client/os/paths.h"
#include "client/os/system.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/recording/scanner.h"

#define RECORDINGS "recordings"
#define PARTIAL "partial"

enum {
    ABANDONED_AFTER_SECONDS = 30 * 24 * 60 * 60,
    // What was resumed may have been spoilt here, so it takes two more to show that the device's is.
    MAX_DOWNLOADS = 3,
};

static bool sync_folder(const char *path, struct error *error)
{
    return system_sync_path(path) || FAIL_ERRNO(error, "cannot sync the folder %s", path);
}

bool stored_file_make_folder(const char *path, struct error *error)
{
    char *parent = path_parent(path);
    bool made = file_exists(path) ||
                ((strcmp(parent, path) == 0 || stored_file_make_folder(parent, error)) &&
                 (ownership_make_folder(path, file_status(parent).is_for_group ? GROUP_FOLDER_MODE
                                                                               : PRIVATE_FOLDER_MODE) ||
                  errno == EEXIST || FAIL_ERRNO(error, "cannot create the folder '%s'", path)) &&
                 sync_folder(parent, error));
    free(parent);
    return made;
}

void stored_file_create(const char *folder, const char *path)
{
    int fd =
        ownership_make_file(path, file_status(folder).is_for_group ? GROUP_FILE_MODE : PRIVATE_FILE_MODE);
    io_close(&fd);
}

bool stored_file_prepare(const char *folder, struct error *error)
{
    char *recordings = xasprintf("%s/" RECORDINGS, folder), *partial = xasprintf("%s/" PARTIAL, folder);
    bool made = stored_file_make_folder(recordings, error) && stored_file_make_folder(partial, error) &&
                sync_folder(folder, error);
    string_list paths = system_list(partial, "*.part");
    VEC_EACH (path, &paths)
        if (file_status_of_link(*path).modified_unix_ns + ABANDONED_AFTER_SECONDS * NS_PER_SECOND < unix_ns())
            remove(*path);
    string_list_free(&paths);
    free(recordings);
    free(partial);
    return made;
}

static char *path_in(const char *folder, const char *part, const char *id, const char *suffix)
{
    char *place = folder ? xasprintf("%s/%s", folder, part) : xstrdup(part);
    char *path = system_path_for(place, id, suffix);
    free(place);
    return path;
}

char *stored_file_path(const char *folder, const char *id)
{
    return path_in(folder, RECORDINGS, id, ".perfd");
}

bool stored_file_is_there(const char *folder, const char *id, uint64_t bytes)
{
    char *path = stored_file_path(folder, id);
    bool is_there = file_status(path).size == bytes;
    free(path);
    return is_there;
}

bool stored_file_sync_names(const char *folder, struct error *error)
{
    char *recordings = xasprintf("%s/" RECORDINGS, folder);
    bool synced = sync_folder(recordings, error);
    free(recordings);
    return synced;
}

static bool measure(int fd, const char *path, struct stored_file *file, struct error *error)
{
    return file_checksum(fd, &file->bytes, &file->crc32) || FAIL_ERRNO(error, "cannot read %s", path);
}

// The chunks' checksums were made by the recorder, so they cover the whole way from there.
static bool is_whole(int fd, const char *path)
{
    struct error ignored;
    struct scanner *scanner = scanner_open(fd, path, &ignored);
    struct scanned_chunk chunk;
    enum scan_result result = SCAN_ERROR;
    while (scanner && (result = scanner_next(scanner, &chunk, &ignored)) == SCAN_CHUNK)
        continue;
    scanner_close(scanner);
    return result == SCAN_END;
}

static bool download_rest(struct connection *connection, const Perfd__Session *session, FILE *out,
                          const char *path, struct error *error)
{
    struct file_status status = file_status_of_open(fileno(out));
    if (status.kind == FILE_MISSING)
        return FAIL_ERRNO(error, "cannot read %s", path);
    uint64_t size = status.size;
    return size >= session->bytes || request_pull_rest(connection, session->id, out, path, &size, error);
}

static bool download(struct connection *connection, const Perfd__Session *session, FILE *out,
                     const char *path, struct stored_file *file, struct error *error)
{
    struct stored_file before = {0};
    for (int count = 0; count < MAX_DOWNLOADS; count++) {
        if (count && !file_truncate(out))
            return FAIL_ERRNO(error, "cannot write %s", path);
        if (!download_rest(connection, session, out, path, error) || !measure(fileno(out), path, file, error))
            return false;
        file->is_damaged = !is_whole(fileno(out), path);
        if (file->bytes == session->bytes && (!file->is_damaged || (count && file->crc32 == before.crc32)))
            return true;
        before = *file;
    }
    return FAIL(error, ERROR_BAD_RECORDING,
                "session %s came with bad checksums %d times, and differently each time; check the cable",
                session->id, MAX_DOWNLOADS);
}

// A folder that has gone from the host must not be taken for a recording that has gone from the device.
static bool fail_to_write(const char *path, struct error *error)
{
    error_set_errno(error, "cannot write %s", path);
    return FAIL(error, error_is(error, ERROR_NOT_FOUND) ? ERROR_IO : error->code, "%s", error->message);
}

bool stored_file_fetch(const char *folder, struct connection *connection, const Perfd__Session *session,
                       struct stored_file *file, struct error *error)
{
    char *partial = path_in(folder, PARTIAL, session->id, ".part"),
         *path = stored_file_path(folder, session->id);
    // A collector may have been killed between giving it its name and listing it.
    file_rename(path, partial);
    stored_file_create(folder, partial);
    FILE *out = fopen(partial, "a+e");
    bool fetched =
        out ? download(connection, session, out, partial, file, error) : fail_to_write(partial, error);
    bool is_synced = fetched && (file_sync(out) || fail_to_write(partial, error));
    // Linux reports a failed write once, so the next try would sync these pages without storing them.
    if (fetched ? !is_synced : error_is(error, ERROR_NOT_FOUND))
        remove(partial);
    fetched = is_synced && (file_rename(partial, path) || fail_to_write(path, error));
    if (out)
        fclose(out);
    free(partial);
    free(path);
    return fetched;
}

bool stored_file_verify(const char *folder, const char *id, struct stored_file stored, struct error *error)
{
    char *path = stored_file_path(folder, id);
    int fd = file_open(path);
    struct stored_file found;
    bool same = (fd >= 0 || FAIL_ERRNO(error, "cannot read %s", path)) && measure(fd, path, &found, error) &&
                ((found.bytes == stored.bytes && found.crc32 == stored.crc32) ||
                 FAIL(error, ERROR_BAD_RECORDING, "%s has changed since it was collected", path));
    io_close(&fd);
    free(path);
    return same;
}

#include "daemon/sessions/store/removal.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "common/base/message.h"
#include "daemon/platform/linux/log.h"
#include "daemon/sessions/store/ring_store.h"
#include "daemon/sessions/store/session_info.h"

// An empty file in the trash is the promise to finish. It takes no room, and the recording's is free at once.
// Its name is the session's id, and for an eviction a dot and the limit.
static bool discard(struct catalog *catalog, const struct state_dir *dir, const Perfd__Session *session,
                    const struct request_key *key, struct error *error)
{
    char *name = session->removed ? xstrdup(session->id) : xasprintf("%s.%s", session->id, session->evicted);
    char *recording = state_dir_recording_path(dir, session->id), *trash = state_dir_trash_path(dir, name);
    // It is left only by a ring whose end went wrong.
    char *ring_folder = state_dir_ring_path(dir, session->id);
    ring_store_delete(ring_folder);
    free(ring_folder);
    bool emptied = (rename(recording, trash) == 0 && truncate(trash, 0) == 0) || errno == ENOENT;
    bool done = !emptied           ? FAIL_ERRNO(error, "cannot delete %s", recording)
                : session->removed ? catalog_remove(catalog, session, key, error)
                                   : catalog_update(catalog, session, error);
    if (done)
        unlink(trash);
    free(name);
    free(recording);
    free(trash);
    return done;
}

bool removal_remove(struct catalog *catalog, const struct state_dir *dir, Perfd__Session *session,
                    const struct request_key *key, struct error *error)
{
    session->removed = true;
    return discard(catalog, dir, session, key, error);
}

bool removal_evict(struct catalog *catalog, const struct state_dir *dir, Perfd__Session *session,
                   const char *limit, struct error *error)
{
    message_set_string(&session->evicted, limit);
    return discard(catalog, dir, session, NULL, error);
}

static bool finish(struct catalog *catalog, const struct state_dir *dir, const char *name,
                   struct error *error)
{
    char *id = xstrndup(name, strcspn(name, "."));
    const char *dot = strchr(name, '.');
    Perfd__Session *session = catalog_find(catalog, id, error);
    bool finished = !session ? error_is(error, ERROR_NOT_FOUND)
                    : dot    ? removal_evict(catalog, dir, session, dot + 1, error)
                             : removal_remove(catalog, dir, session, NULL, error);
    message_free(session);
    free(id);
    return finished;
}

void removal_resume(struct catalog *catalog, const struct state_dir *dir)
{
    char *path = state_dir_trash_path(dir, "");
    DIR *trash = opendir(path);
    free(path);
    for (struct dirent *entry; trash && (entry = readdir(trash));) {
        // A folder that was there before perfd may hold anything.
        if (!session_info_starts_with_id(entry->d_name))
            continue;
        struct error error;
        if (finish(catalog, dir, entry->d_name, &error))
            unlinkat(dirfd(trash), entry->d_name, 0);
        else
            log_error("%s", error.message);
    }
    if (trash)
        closedir(trash);
}

#include "daemon/sessions/removal.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/message.h"
#include "daemon/platform/log.h"

// An empty file in the trash is the promise to finish. It takes no room, and the recording's is free at once.
bool removal_remove(struct catalog *catalog, const struct state_dir *dir, Perfd__Session *session,
                    const struct request_key *key, struct error *error)
{
    char *recording = state_dir_recording_path(dir, session->id),
         *trash = state_dir_trash_path(dir, session->id);
    session->removed = true;
    bool emptied = (rename(recording, trash) == 0 && truncate(trash, 0) == 0) || errno == ENOENT;
    bool removed = emptied ? catalog_remove(catalog, session, key, error)
                           : FAIL_ERRNO(error, "cannot delete %s", recording);
    if (removed)
        unlink(trash);
    free(recording);
    free(trash);
    return removed;
}

void removal_resume(struct catalog *catalog, const struct state_dir *dir)
{
    char *path = state_dir_trash_path(dir, "");
    DIR *trash = opendir(path);
    free(path);
    for (struct dirent *entry; trash && (entry = readdir(trash));) {
        if (entry->d_name[0] == '.')
            continue;
        struct error error;
        Perfd__Session *session = catalog_find(catalog, entry->d_name, &error);
        if (session ? removal_remove(catalog, dir, session, NULL, &error) : error_is(&error, ERROR_NOT_FOUND))
            unlinkat(dirfd(trash), entry->d_name, 0);
        else
            log_error("%s", error.message);
        message_free(session);
    }
    if (trash)
        closedir(trash);
}

// Deletes a session so that the catalogue and the files agree after a crash at any step, and so that it works
// on a full disk.
#pragma once

#include "daemon/sessions/store/catalog.h"

// Sets `session->removed`. `key` may be NULL.
bool removal_remove(struct catalog *catalog, const struct state_dir *dir, Perfd__Session *session,
                    const struct request_key *key, struct error *error);

// Deletes only the recording, and sets `session->evicted` to `limit`.
bool removal_evict(struct catalog *catalog, const struct state_dir *dir, Perfd__Session *session,
                   const char *limit, struct error *error);

// Completes the removals and evictions that a crash interrupted.
void removal_resume(struct catalog *catalog, const struct state_dir *dir);

// Deletes a session so that the catalogue and the files agree after a crash at any step, and so that it works
// on a full disk.
#pragma once

#include "daemon/sessions/catalog.h"

// Sets `session->removed`. `key` may be NULL.
bool removal_remove(struct catalog *catalog, const struct state_dir *dir, Perfd__Session *session,
                    const struct request_key *key, struct error *error);

// Completes the removals that a crash interrupted.
void removal_resume(struct catalog *catalog, const struct state_dir *dir);

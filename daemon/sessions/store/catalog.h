// The sessions that this daemon has acknowledged, and the request keys that made or removed them. Each change
// is on disk when its function returns. Sessions that are returned are the caller's, for message_free.
#pragma once

#include "common/base/database.h"
#include "common/base/vec.h"
#include "daemon/sessions/store/state_dir.h"
#include "proto/perfd.pb-c.h"

// Tests of a row of `sessions`. A query uses the index of one only if it spells the test the same.
#define CATALOG_IS_ACTIVE "state IN ('waiting', 'running')"
#define CATALOG_IS_UNCOLLECTED "NOT collected AND NOT " CATALOG_IS_ACTIVE
#define CATALOG_IS_EVICTABLE "bytes > 0 AND NOT pinned"

struct catalog;

typedef VEC(Perfd__Session *) session_list;

struct request_key {
    const char *text; // empty if the request had none
    ProtobufCBinaryData fingerprint;
};

// `dir` must outlive it.
struct catalog *catalog_open(struct state_dir *dir, struct error *error);

// Accepts NULL.
void catalog_close(struct catalog *catalog);

// For reading.
sqlite3 *catalog_database(const struct catalog *catalog);

// Runs `write` in a transaction. On a full disk it may be run again, with the state directory's reserve.
typedef bool catalog_writer(sqlite3 *database, const void *context, struct error *error);
bool catalog_change(struct catalog *catalog, catalog_writer *write, const void *context, struct error *error);

bool catalog_add(struct catalog *catalog, const Perfd__Session *session, const struct request_key *key,
                 struct error *error);

bool catalog_update(struct catalog *catalog, const Perfd__Session *session, struct error *error);

// Writes an ended session. If that fails, as on a full disk, it keeps a copy, so that clients see the end all
// the same. If the daemon exits first, the recording's closing chunk tells the next one.
void catalog_update_or_defer(struct catalog *catalog, const Perfd__Session *session);

// One whose row has gone is forgotten.
void catalog_retry_deferred(struct catalog *catalog);

// The catalogue's own copy, or NULL.
const Perfd__Session *catalog_find_deferred(const struct catalog *catalog, const char *id);

// Keys that led to the session will answer with `last` from now on, and so will `key`, which may be NULL.
bool catalog_remove(struct catalog *catalog, const Perfd__Session *last, const struct request_key *key,
                    struct error *error);

// Undoes catalog_add, key and all, for a session that was never acknowledged.
bool catalog_retract(struct catalog *catalog, const char *id, struct error *error);

// Fails with ERROR_NOT_FOUND if there is none.
Perfd__Session *catalog_find(struct catalog *catalog, const char *id, struct error *error);

// Sets `*result` to the session that a key's request led to, or to NULL if the key is new.
bool catalog_find_key(struct catalog *catalog, const struct request_key *key, Perfd__Session **result,
                      struct error *error);

bool catalog_has_key(struct catalog *catalog, const char *key, bool *known, struct error *error);

// The error for a key that comes with another request than it first did.
void catalog_explain_key_conflict(const struct request_key *key, const char *id, struct error *error);

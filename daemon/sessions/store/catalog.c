#include "daemon/sessions/store/catalog.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/base/message.h"
#include "common/base/session_state.h"
#include "daemon/platform/linux/log.h"

// How long a key is remembered after its session was removed.
#define KEY_LIFE_NS (30 * 86400 * NS_PER_SECOND)

// Sessions that ended and have no recording are forgotten once this many later ones have none either.
#define MAX_BARE_SESSIONS "10000"
#define IS_BARE "bytes = 0 AND NOT " CATALOG_IS_ACTIVE

// What a row adds to the totals, or with a minus takes from them.
#define COUNT_IN(sign, row)                                                                                 \
    "UPDATE totals SET sessions = sessions " sign " 1, recordings = recordings " sign " (" row              \
    ".bytes > 0),"                                                                                          \
    "  bytes = bytes " sign " " row ".bytes, failed = failed " sign " (" row ".state = 'failed'),"          \
    "  interrupted = interrupted " sign " (" row ".state = 'interrupted'), evicted = evicted " sign " " row \
    ".evicted,"                                                                                             \
    "  uncollected = uncollected " sign " (" row ".state NOT IN ('waiting', 'running') AND NOT " row        \
    ".collected),"                                                                                          \
    "  samples = samples " sign " " row ".samples, lost = lost " sign " " row ".lost;"
#define COUNT_NEW COUNT_IN("+", "new")
#define DISCOUNT_OLD COUNT_IN("-", "old")
#define COUNTING_TRIGGERS                                                               \
    "CREATE TRIGGER count_added AFTER INSERT ON sessions BEGIN " COUNT_NEW " END;"      \
    "CREATE TRIGGER count_removed AFTER DELETE ON sessions BEGIN " DISCOUNT_OLD " END;" \
    "CREATE TRIGGER count_changed AFTER UPDATE ON sessions BEGIN " DISCOUNT_OLD COUNT_NEW " END;"

// Never change a released step; add one.
static const char *const migrations[] = {
    // `session` is the whole perfd.Session. The other columns repeat parts of it, to be searched.
    // `bytes` is 0 while it runs, and once its recording has been evicted.
    "CREATE TABLE sessions ("
    "  number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, app TEXT NOT NULL,"
    " started_unix_ns INTEGER NOT NULL,"
    "  state TEXT NOT NULL DEFAULT 'running', ended_unix_ns INTEGER NOT NULL DEFAULT 0,"
    " bytes INTEGER NOT NULL DEFAULT 0,"
    "  samples INTEGER NOT NULL DEFAULT 0, lost INTEGER NOT NULL DEFAULT 0,"
    " pinned INTEGER NOT NULL DEFAULT 0,"
    "  collected INTEGER NOT NULL DEFAULT 0, evicted INTEGER NOT NULL DEFAULT 0, session BLOB);"
    "CREATE INDEX active_sessions ON sessions (number) WHERE " CATALOG_IS_ACTIVE ";"
    "CREATE INDEX uncollected_sessions ON sessions (number) WHERE " CATALOG_IS_UNCOLLECTED ";"
    "CREATE INDEX evicted_sessions ON sessions (number) WHERE evicted;"
    "CREATE INDEX bare_sessions ON sessions (number) WHERE " IS_BARE ";"
    "CREATE INDEX next_to_go ON sessions (collected DESC, number) WHERE " CATALOG_IS_EVICTABLE ";"
    "CREATE INDEX next_to_expire ON sessions (ended_unix_ns) WHERE " CATALOG_IS_EVICTABLE ";"
    "CREATE INDEX sessions_by_app ON sessions (app);"
    "CREATE INDEX sessions_by_state ON sessions (state);"
    "CREATE INDEX sessions_by_start ON sessions (started_unix_ns);"
    "CREATE TABLE labels ("
    "  session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE, key TEXT NOT NULL, value TEXT NOT "
    "NULL,"
    "  PRIMARY KEY (session, key)) WITHOUT ROWID;"
    "CREATE INDEX labels_by_value ON labels (key, value, session);"
    // One row, so that the quota and the status need no pass over the sessions.
    "CREATE TABLE totals (sessions, recordings, bytes, failed, interrupted, uncollected, evicted, samples, "
    "lost);"
    "INSERT INTO totals VALUES (0, 0, 0, 0, 0, 0, 0, 0, 0);" COUNTING_TRIGGERS
    // A perfd.Quota, in one row; and each perfd.Schedule with its perfd.ScheduleProgress.
    "CREATE TABLE settings (quota BLOB NOT NULL); INSERT INTO settings VALUES (x'');"
    "CREATE TABLE schedules (name TEXT PRIMARY KEY, schedule BLOB NOT NULL, progress BLOB NOT NULL);"
    // Once its session is removed, a key holds the session itself.
    "CREATE TABLE request_keys ("
    "  key TEXT PRIMARY KEY, fingerprint BLOB NOT NULL, id TEXT NOT NULL, removed_session BLOB,"
    " removed_unix_ns INTEGER);"
    "CREATE INDEX request_keys_by_id ON request_keys (id);"
    "CREATE INDEX request_keys_by_age ON request_keys (removed_unix_ns)",
};

struct catalog {
    struct state_dir *dir;
    sqlite3 *database;
    session_list deferred;
};

struct change {
    const Perfd__Session *session;
    ProtobufCBinaryData packed;
    const struct request_key *key;
};

struct catalog *catalog_open(struct state_dir *dir, struct error *error)
{
    char *path = state_dir_catalog_path(dir);
    sqlite3 *database = database_open(path, migrations, COUNT_OF(migrations), error);
    if (!database && error_is(error, ERROR_DISK_FULL) && state_dir_release_reserve(dir))
        database = database_open(path, migrations, COUNT_OF(migrations), error);
    free(path);
    if (!database)
        return NULL;
    return NEW_WITH(struct catalog, .dir = dir, .database = database);
}

void catalog_close(struct catalog *catalog)
{
    if (!catalog)
        return;
    catalog_retry_deferred(catalog);
    FREE_MESSAGES(&catalog->deferred);
    sqlite3_close(catalog->database);
    free(catalog);
}

sqlite3 *catalog_database(const struct catalog *catalog)
{
    return catalog->database;
}

static bool try_change(sqlite3 *database, catalog_writer *write, const void *context, struct error *error)
{
    return DATABASE_RUN(database, error, "BEGIN IMMEDIATE", "") &&
           database_end(database, write(database, context, error), error);
}

bool catalog_change(struct catalog *catalog, catalog_writer *write, const void *context, struct error *error)
{
    bool made = try_change(catalog->database, write, context, error);
    if (!made && error_is(error, ERROR_DISK_FULL) && state_dir_release_reserve(catalog->dir)) {
        // After a checkpoint the log starts again in the room that it has.
        sqlite3_wal_checkpoint_v2(catalog->database, NULL, SQLITE_CHECKPOINT_RESTART, NULL, NULL);
        made = try_change(catalog->database, write, context, error);
        struct error ignored;
        state_dir_take_reserve(catalog->dir, &ignored);
    }
    return made;
}

static bool make_change(struct catalog *catalog, catalog_writer *write, const Perfd__Session *session,
                        const struct request_key *key, struct error *error)
{
    struct change change = {session, message_pack(&session->base), key};
    bool made = catalog_change(catalog, write, &change, error);
    free(change.packed.data);
    return made;
}

static bool write_key(sqlite3 *database, const struct change *change, struct error *error)
{
    return !change->key || !change->key->text[0] ||
           DATABASE_RUN(database, error, "INSERT INTO request_keys (key, fingerprint, id) VALUES (?, ?, ?)",
                        "sbs", change->key->text, change->key->fingerprint, change->session->id);
}

static bool forget_old_bare_sessions(sqlite3 *database, struct error *error)
{
    uint64_t newest = 0;
    int found = database_read_number(database_query(database, error,
                                                    "SELECT number FROM sessions WHERE " IS_BARE
                                                    " ORDER BY number DESC LIMIT 1 OFFSET " MAX_BARE_SESSIONS,
                                                    ""),
                                     &newest, error);
    return found == SQLITE_DONE ||
           (found == SQLITE_ROW &&
            DATABASE_RUN(database, error,
                         "DELETE FROM request_keys WHERE id IN (SELECT id FROM sessions WHERE " IS_BARE
                         " AND number <= ?)",
                         "i", newest) &&
            DATABASE_RUN(database, error, "DELETE FROM sessions WHERE " IS_BARE " AND number <= ?", "i",
                         newest));
}

static bool write_update(sqlite3 *database, const void *context, struct error *error)
{
    const struct change *change = context;
    const Perfd__Session *session = change->session;
    bool ended = state_is_final(session->state), evicted = session->evicted[0];
    uint64_t bytes = ended && !evicted ? session->bytes : 0;
    return DATABASE_RUN(database, error,
                        "UPDATE sessions SET state = ?, ended_unix_ns = ?, bytes = ?, samples = ?, lost = ?, "
                        "pinned = ?, collected = ?, evicted = ?, session = ? WHERE id = ?",
                        "siiiiiiibs", state_name(session->state), session->ended_unix_ns, bytes,
                        ended ? session->samples : 0, ended ? session->lost : 0, (uint64_t)session->pinned,
                        (uint64_t)session->collected, (uint64_t)evicted, change->packed, session->id) &&
           (!ended || bytes || forget_old_bare_sessions(database, error));
}

static bool write_addition(sqlite3 *database, const void *context, struct error *error)
{
    const struct change *change = context;
    const Perfd__Session *session = change->session;
    if (!DATABASE_RUN(database, error, "INSERT INTO sessions (id, app, started_unix_ns) VALUES (?, ?, ?)",
                      "ssi", session->id, session->spec->app, session->started_unix_ns))
        return false;
    uint64_t number = sqlite3_last_insert_rowid(database);
    for (size_t i = 0; i < session->n_labels; i++)
        if (!DATABASE_RUN(database, error, "INSERT INTO labels VALUES (?, ?, ?)", "iss", number,
                          session->labels[i]->key, session->labels[i]->value))
            return false;
    return write_key(database, change, error) && write_update(database, change, error);
}

bool catalog_add(struct catalog *catalog, const Perfd__Session *session, const struct request_key *key,
                 struct error *error)
{
    return make_change(catalog, write_addition, session, key, error);
}

bool catalog_update(struct catalog *catalog, const Perfd__Session *session, struct error *error)
{
    return make_change(catalog, write_update, session, NULL, error);
}

void catalog_update_or_defer(struct catalog *catalog, const Perfd__Session *session)
{
    struct error error;
    if (catalog_update(catalog, session, &error))
        return;
    log_error("session %s: %s", session->id, error.message);
    VEC_PUSH(&catalog->deferred, message_copy(&session->base));
}

void catalog_retry_deferred(struct catalog *catalog)
{
    struct error error;
    session_list *deferred = &catalog->deferred;
    while (deferred->count && catalog_update(catalog, deferred->items[deferred->count - 1], &error))
        message_free(deferred->items[--deferred->count]);
}

const Perfd__Session *catalog_find_deferred(const struct catalog *catalog, const char *id)
{
    VEC_EACH (session, &catalog->deferred)
        if (strcmp((*session)->id, id) == 0)
            return *session;
    return NULL;
}

static bool write_removal(sqlite3 *database, const void *context, struct error *error)
{
    const struct change *change = context;
    const char *id = change->session->id;
    uint64_t now = unix_ns();
    return DATABASE_RUN(database, error, "DELETE FROM sessions WHERE id = ?", "s", id) &&
           write_key(database, change, error) &&
           DATABASE_RUN(database, error,
                        "UPDATE request_keys SET removed_session = ?, removed_unix_ns = ? WHERE id = ?",
                        "bis", change->packed, now, id) &&
           DATABASE_RUN(database, error, "DELETE FROM request_keys WHERE removed_unix_ns < ?", "i",
                        now - MIN(now, KEY_LIFE_NS));
}

bool catalog_remove(struct catalog *catalog, const Perfd__Session *last, const struct request_key *key,
                    struct error *error)
{
    return make_change(catalog, write_removal, last, key, error);
}

static bool write_retraction(sqlite3 *database, const void *id, struct error *error)
{
    return DATABASE_RUN(database, error, "DELETE FROM sessions WHERE id = ?", "s", id) &&
           DATABASE_RUN(database, error, "DELETE FROM request_keys WHERE id = ?", "s", id);
}

bool catalog_retract(struct catalog *catalog, const char *id, struct error *error)
{
    return catalog_change(catalog, write_retraction, id, error);
}

Perfd__Session *catalog_find(struct catalog *catalog, const char *id, struct error *error)
{
    sqlite3_stmt *query =
        database_query(catalog->database, error, "SELECT session FROM sessions WHERE id = ?", "s", id);
    int result = database_step(query, error);
    if (result == SQLITE_DONE)
        error_set(error, ERROR_NOT_FOUND, "there is no session %s", id);
    Perfd__Session *session =
        result == SQLITE_ROW ? database_read_message(query, 0, &perfd__session__descriptor, error) : NULL;
    sqlite3_finalize(query);
    return session;
}

void catalog_explain_key_conflict(const struct request_key *key, const char *id, struct error *error)
{
    error_set(error, ERROR_KEY_CONFLICT,
              "the request key %s was first used with another request, for session %s", key->text, id);
}

bool catalog_find_key(struct catalog *catalog, const struct request_key *key, Perfd__Session **result,
                      struct error *error)
{
    *result = NULL;
    if (!key->text[0])
        return true;
    sqlite3_stmt *query = database_query(catalog->database, error,
                                         "SELECT coalesce(removed_session, session), fingerprint = ?, id "
                                         "FROM request_keys LEFT JOIN sessions USING (id) WHERE key = ?",
                                         "bs", key->fingerprint, key->text);
    int step = database_step(query, error);
    if (step == SQLITE_ROW && sqlite3_column_int(query, 1))
        *result = database_read_message(query, 0, &perfd__session__descriptor, error);
    else if (step == SQLITE_ROW)
        catalog_explain_key_conflict(key, (const char *)sqlite3_column_text(query, 2), error);
    sqlite3_finalize(query);
    return step == SQLITE_DONE || *result;
}

bool catalog_has_key(struct catalog *catalog, const char *key, bool *known, struct error *error)
{
    uint64_t ignored;
    int found = database_read_number(
        database_query(catalog->database, error, "SELECT 1 FROM request_keys WHERE key = ?", "s", key),
        &ignored, error);
    *known = found == SQLITE_ROW;
    return found != SQLITE_ERROR;
}

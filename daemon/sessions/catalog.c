#include "daemon/sessions/catalog.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/base/message.h"
#include "common/base/session_state.h"
#include "daemon/sessions/database.h"

// How long a key is remembered after its session was removed.
#define KEY_LIFE_NS (30 * 86400 * NS_PER_SECOND)

#define IS_ACTIVE "state IN ('waiting', 'running')"

// Never change a released step; add one.
static const char *const migrations[] = {
    // `session` is the whole perfd.Session. The other columns repeat parts of it, to be searched.
    "CREATE TABLE sessions ("
    "  number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, state TEXT NOT NULL,"
    "  started_unix_ns INTEGER NOT NULL, bytes INTEGER NOT NULL, session BLOB NOT NULL);"
    "CREATE INDEX active_sessions ON sessions (number) WHERE " IS_ACTIVE ";"
    "CREATE TABLE labels ("
    "  session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE, key TEXT NOT NULL, value TEXT NOT "
    "NULL,"
    "  PRIMARY KEY (session, key)) WITHOUT ROWID;"
    // Once its session is removed, a key holds the session itself.
    "CREATE TABLE request_keys ("
    "  key TEXT PRIMARY KEY, fingerprint BLOB NOT NULL, id TEXT NOT NULL, removed_session BLOB, "
    "removed_unix_ns INTEGER);"
    "CREATE INDEX request_keys_by_id ON request_keys (id);"
    "CREATE INDEX request_keys_by_age ON request_keys (removed_unix_ns)",
};

struct catalog {
    struct state_dir *dir;
    sqlite3 *database;
};

struct change {
    const Perfd__Session *session;
    ProtobufCBinaryData packed;
    const struct request_key *key;
};

typedef bool change_writer(sqlite3 *database, const struct change *change, struct error *error);

struct catalog *catalog_open(struct state_dir *dir, struct error *error)
{
    char *path = state_dir_catalog_path(dir);
    sqlite3 *database = database_open(path, migrations, COUNT_OF(migrations), error);
    if (!database && error_is(error, ERROR_DISK_FULL) && state_dir_release_reserve(dir))
        database = database_open(path, migrations, COUNT_OF(migrations), error);
    free(path);
    if (!database)
        return NULL;
    struct catalog *catalog = NEW(struct catalog);
    *catalog = (struct catalog){dir, database};
    return catalog;
}

void catalog_close(struct catalog *catalog)
{
    if (catalog)
        sqlite3_close(catalog->database);
    free(catalog);
}

static bool try_change(sqlite3 *database, change_writer *write, const struct change *change,
                       struct error *error)
{
    return DATABASE_RUN(database, error, "BEGIN IMMEDIATE", "") &&
           database_end(database, write(database, change, error), error);
}

static bool make_change(struct catalog *catalog, change_writer *write, const Perfd__Session *session,
                        const struct request_key *key, struct error *error)
{
    struct change change = {session, message_pack(&session->base), key};
    bool made = try_change(catalog->database, write, &change, error);
    if (!made && error_is(error, ERROR_DISK_FULL) && state_dir_release_reserve(catalog->dir)) {
        // After a checkpoint the log starts again in the room that it has.
        sqlite3_wal_checkpoint_v2(catalog->database, NULL, SQLITE_CHECKPOINT_RESTART, NULL, NULL);
        made = try_change(catalog->database, write, &change, error);
        struct error ignored;
        state_dir_take_reserve(catalog->dir, &ignored);
    }
    free(change.packed.data);
    return made;
}

static bool write_key(sqlite3 *database, const struct change *change, struct error *error)
{
    return !change->key || !change->key->text[0] ||
           DATABASE_RUN(database, error, "INSERT INTO request_keys (key, fingerprint, id) VALUES (?, ?, ?)",
                        "sbs", change->key->text, change->key->fingerprint, change->session->id);
}

static bool write_addition(sqlite3 *database, const struct change *change, struct error *error)
{
    const Perfd__Session *session = change->session;
    if (!DATABASE_RUN(database, error, "INSERT INTO sessions VALUES (NULL, ?, ?, ?, 0, ?)", "ssib",
                      session->id, state_name(session->state), session->started_unix_ns, change->packed))
        return false;
    uint64_t number = sqlite3_last_insert_rowid(database);
    for (size_t i = 0; i < session->n_labels; i++)
        if (!DATABASE_RUN(database, error, "INSERT INTO labels VALUES (?, ?, ?)", "iss", number,
                          session->labels[i]->key, session->labels[i]->value))
            return false;
    return write_key(database, change, error);
}

bool catalog_add(struct catalog *catalog, const Perfd__Session *session, const struct request_key *key,
                 struct error *error)
{
    return make_change(catalog, write_addition, session, key, error);
}

static bool write_update(sqlite3 *database, const struct change *change, struct error *error)
{
    return DATABASE_RUN(database, error, "UPDATE sessions SET state = ?, bytes = ?, session = ? WHERE id = ?",
                        "sibs", state_name(change->session->state), change->session->bytes, change->packed,
                        change->session->id);
}

bool catalog_update(struct catalog *catalog, const Perfd__Session *session, struct error *error)
{
    return make_change(catalog, write_update, session, NULL, error);
}

static bool write_removal(sqlite3 *database, const struct change *change, struct error *error)
{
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

static bool write_retraction(sqlite3 *database, const struct change *change, struct error *error)
{
    return DATABASE_RUN(database, error, "DELETE FROM sessions WHERE id = ?", "s", change->session->id) &&
           DATABASE_RUN(database, error, "DELETE FROM request_keys WHERE id = ?", "s", change->session->id);
}

bool catalog_retract(struct catalog *catalog, const char *id, struct error *error)
{
    Perfd__Session session = PERFD__SESSION__INIT;
    session.id = (char *)id;
    return make_change(catalog, write_retraction, &session, NULL, error);
}

// From the row's first column.
static Perfd__Session *read_session(sqlite3_stmt *row, struct error *error)
{
    const uint8_t *bytes = sqlite3_column_blob(row, 0);
    Perfd__Session *session =
        bytes ? perfd__session__unpack(NULL, sqlite3_column_bytes(row, 0), bytes) : NULL;
    if (!session)
        error_set(error, ERROR_IO, "the catalogue %s is damaged: a session in it cannot be read",
                  sqlite3_db_filename(sqlite3_db_handle(row), "main"));
    return session;
}

Perfd__Session *catalog_find(struct catalog *catalog, const char *id, struct error *error)
{
    sqlite3_stmt *query =
        database_query(catalog->database, error, "SELECT session FROM sessions WHERE id = ?", "s", id);
    int result = database_step(query, error);
    if (result == SQLITE_DONE)
        error_set(error, ERROR_NOT_FOUND, "there is no session %s", id);
    Perfd__Session *session = result == SQLITE_ROW ? read_session(query, error) : NULL;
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
        *result = read_session(query, error);
    else if (step == SQLITE_ROW)
        catalog_explain_key_conflict(key, (const char *)sqlite3_column_text(query, 2), error);
    sqlite3_finalize(query);
    return step == SQLITE_DONE || *result;
}

static sqlite3_stmt *list_query(sqlite3 *database, const Perfd__List *filter, uint64_t cursor,
                                struct error *error)
{
    sqlite3_str *sql = sqlite3_str_new(database);
    sqlite3_str_appendall(sql, "SELECT session, number FROM sessions WHERE number > ?");
    if (filter->active)
        sqlite3_str_appendall(sql, " AND " IS_ACTIVE);
    for (size_t i = 0; i < filter->n_labels; i++)
        sqlite3_str_appendall(
            sql,
            " AND EXISTS (SELECT 1 FROM labels WHERE labels.session = number AND key = ? AND value = ?)");
    sqlite3_str_appendall(sql, " ORDER BY number");
    char *text = must_allocate(sqlite3_str_finish(sql));
    sqlite3_stmt *query = database_query(database, error, text, "i", cursor);
    sqlite3_free(text);

    for (size_t i = 0; query && i < filter->n_labels; i++) {
        sqlite3_bind_text(query, 2 * i + 2, filter->labels[i]->key, -1, SQLITE_STATIC);
        sqlite3_bind_text(query, 2 * i + 3, filter->labels[i]->value, -1, SQLITE_STATIC);
    }
    return query;
}

bool catalog_list(struct catalog *catalog, const Perfd__List *filter, uint64_t *cursor,
                  bool (*take)(Perfd__Session *session, void *context), void *context, bool *more,
                  struct error *error)
{
    sqlite3_stmt *query = list_query(catalog->database, filter, *cursor, error);
    int step;
    *more = false;
    while (!*more && (step = database_step(query, error)) == SQLITE_ROW) {
        Perfd__Session *session = read_session(query, error);
        if (!session)
            break;
        *cursor = sqlite3_column_int64(query, 1);
        *more = !take(session, context);
    }
    sqlite3_finalize(query);
    return *more || step == SQLITE_DONE;
}

bool catalog_totals(struct catalog *catalog, uint64_t *sessions, uint64_t *bytes, struct error *error)
{
    sqlite3_stmt *query =
        database_query(catalog->database, error, "SELECT count(*), sum(bytes) FROM sessions", "");
    bool counted = database_step(query, error) == SQLITE_ROW;
    *sessions = counted ? sqlite3_column_int64(query, 0) : 0;
    *bytes = counted ? sqlite3_column_int64(query, 1) : 0;
    sqlite3_finalize(query);
    return counted;
}

#include "client/lab/collection.h"

#include <errno.h>
#include <string.h>

#include "client/os/files.h"
#include "client/os/paths.h"
#include "client/text/message_json.h"
#include "common/base/clock.h"
#include "common/base/database.h"
#include "common/base/io.h"
#include "common/base/message.h"
#include "common/base/session_state.h"

#define INDEX_NAME "index.db"

enum {
    BUSY_TIMEOUT_MS = 10000
};

// Never change a released step; add one.
static const char *const migrations[] = {
    "CREATE TABLE sessions ("
    "  id TEXT PRIMARY KEY, serial TEXT NOT NULL, model TEXT NOT NULL, app TEXT NOT NULL,"
    "  state TEXT NOT NULL, reason TEXT NOT NULL, evicted TEXT NOT NULL,"
    "  started_unix_ns INTEGER NOT NULL, collected_unix_ns INTEGER NOT NULL,"
    "  file TEXT, bytes INTEGER NOT NULL, crc32 INTEGER NOT NULL, damaged INTEGER NOT NULL,"
    "  session TEXT NOT NULL);"
    "CREATE INDEX sessions_by_start ON sessions (started_unix_ns);"
    "CREATE TABLE labels ("
    "  id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE, key TEXT NOT NULL, value TEXT NOT NULL,"
    "  PRIMARY KEY (id, key)) WITHOUT ROWID;"
    "CREATE TABLE devices ("
    "  serial TEXT PRIMARY KEY, swept_unix_ns INTEGER NOT NULL DEFAULT 0, instance TEXT NOT NULL,"
    "  pushed INTEGER NOT NULL, root INTEGER NOT NULL, lost INTEGER NOT NULL,"
    "  schedules BLOB NOT NULL, quota BLOB NOT NULL)",
};

struct collection {
    char *folder;
    int locked_folder; // -1 for a reader
    sqlite3_mutex *mutex;
    sqlite3 *index;
    string_list claims;
};

static char *index_path(const char *folder)
{
    char *plain = xasprintf("%s/" INDEX_NAME, *folder ? folder : "."), *path = path_for_sqlite(plain);
    free(plain);
    return path;
}

bool collection_exists(const char *folder)
{
    char *path = index_path(folder);
    bool exists = *folder && file_exists(path);
    free(path);
    return exists;
}

static struct collection *collection_new(const char *folder)
{
    return NEW_WITH(struct collection, .folder = xstrdup(folder), .locked_folder = -1,
                    .mutex = must_allocate(sqlite3_mutex_alloc(SQLITE_MUTEX_FAST)));
}

void collection_close(struct collection *collection)
{
    if (!collection)
        return;
    sqlite3_close(collection->index);
    io_close(&collection->locked_folder);
    sqlite3_mutex_free(collection->mutex);
    string_list_free(&collection->claims);
    free(collection->folder);
    free(collection);
}

const char *collection_folder(const struct collection *collection)
{
    return collection->folder;
}

struct collection *collection_open_to_read(const char *folder, struct error *error)
{
    struct collection *collection = collection_new(folder);
    char *path = index_path(folder);
    uint64_t version = 0;
    bool opened = sqlite3_open_v2(path, &collection->index, SQLITE_OPEN_READONLY, NULL) == SQLITE_OK ||
                  FAIL(error, collection_exists(folder) ? ERROR_IO : ERROR_NOT_FOUND,
                       "cannot open %s/" INDEX_NAME ", which 'perfctl collect' makes: %s", folder,
                       strerror(sqlite3_system_errno(collection->index)));
    free(path);
    sqlite3_busy_timeout(collection->index, BUSY_TIMEOUT_MS);
    opened = opened &&
             database_read_number(database_query(collection->index, error, "PRAGMA user_version", ""),
                                  &version, error) == SQLITE_ROW &&
             (version <= COUNT_OF(migrations) ||
              FAIL(error, ERROR_VERSION,
                   "%s/" INDEX_NAME " has version %d, and this perfctl knows up to %zu; use a newer perfctl",
                   folder, (int)version, COUNT_OF(migrations)));
    if (opened)
        return collection;
    collection_close(collection);
    return NULL;
}

// Other failures to read it may be those that a writer mends, such as a journal left by a crash.
static bool check_not_newer(const char *folder, struct error *error)
{
    struct collection *reader = collection_open_to_read(folder, error);
    bool is_newer = !reader && error_is(error, ERROR_VERSION);
    collection_close(reader);
    return !is_newer;
}

static bool lock_folder(struct collection *collection, struct error *error)
{
    const char *folder = collection->folder;
    if ((collection->locked_folder = file_open_folder(folder)) < 0)
        return FAIL_ERRNO(error, "cannot open the folder %s", folder);
    if (file_lock(collection->locked_folder, LOCK_EXCLUSIVE))
        return true;
    return errno == EWOULDBLOCK
               ? FAIL(error, ERROR_BUSY, "another 'perfctl collect' is at work in %s", folder)
               : FAIL_ERRNO(error, "cannot lock %s", folder);
}

struct collection *collection_open_to_write(const char *folder, struct error *error)
{
    struct collection *collection = collection_new(folder);
    char *path = index_path(folder);
    bool opened = stored_file_make_folder(folder, error) && lock_folder(collection, error) &&
                  check_not_newer(folder, error);
    // SQLite gives the log's files the index's mode and owner.
    if (opened)
        stored_file_create(folder, path);
    opened = opened && (collection->index = database_open(path, migrations, COUNT_OF(migrations), error)) &&
             stored_file_prepare(folder, error);
    free(path);
    if (!opened) {
        collection_close(collection);
        return NULL;
    }
    sqlite3_busy_timeout(collection->index, BUSY_TIMEOUT_MS);
    // Readers that may not write in the folder need the log's files to be there.
    sqlite3_file_control(collection->index, "main", SQLITE_FCNTL_PERSIST_WAL, &(int){true});
    return collection;
}

static sqlite3 *enter(struct collection *collection)
{
    sqlite3_mutex_enter(collection->mutex);
    return collection->index;
}

static bool leave(struct collection *collection, bool result)
{
    sqlite3_mutex_leave(collection->mutex);
    return result;
}

static const char *column_text(sqlite3_stmt *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text ? text : "";
}

// ---- Sessions

static char **find_claim(struct collection *collection, const char *id)
{
    VEC_EACH (claim, &collection->claims)
        if (strcmp(*claim, id) == 0)
            return claim;
    return NULL;
}

bool collection_claim(struct collection *collection, const char *id)
{
    enter(collection);
    bool is_free = !find_claim(collection, id);
    if (is_free)
        VEC_PUSH(&collection->claims, xstrdup(id));
    return leave(collection, is_free);
}

void collection_release(struct collection *collection, const char *id)
{
    enter(collection);
    char **claim = find_claim(collection, id);
    free(*claim);
    *claim = collection->claims.items[--collection->claims.count];
    leave(collection, true);
}

bool collection_find(struct collection *collection, const Perfd__Session *session, bool *has_it,
                     struct error *error)
{
    sqlite3_stmt *row =
        database_query(enter(collection), error,
                       "SELECT started_unix_ns, bytes, serial FROM sessions WHERE id = ?", "s", session->id);
    int step = database_step(row, error);
    bool answered = step != SQLITE_ERROR;
    *has_it = false;
    if (step == SQLITE_ROW) {
        uint64_t bytes = sqlite3_column_int64(row, 1);
        *has_it = !bytes || stored_file_is_there(collection->folder, session->id, bytes);
        answered = (uint64_t)sqlite3_column_int64(row, 0) == session->started_unix_ns ||
                   FAIL(error, ERROR_KEY_CONFLICT, "another session, from device %s, has the id %s",
                        column_text(row, 2), session->id);
    }
    sqlite3_finalize(row);
    return leave(collection, answered);
}

static bool insert_session(sqlite3 *index, const char *serial, const struct arrival *arrival,
                           struct error *error)
{
    const Perfd__Session *session = arrival->session;
    const struct stored_file *file = &arrival->file;
    json_t *document = message_json(&session->base);
    char *text = must_allocate(json_dumps(document, JSON_COMPACT));
    char *name = file->bytes ? stored_file_path(NULL, session->id) : NULL;
    bool inserted = DATABASE_RUN(
        index, error, "INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        "sssssssiisiiis", session->id, serial, session->device ? session->device->model : "",
        session->spec ? session->spec->app : "", state_name(session->state), session->reason,
        file->bytes ? "" : session->evicted, session->started_unix_ns, unix_ns(), name, file->bytes,
        (uint64_t)file->crc32, (uint64_t)file->is_damaged, text);
    for (size_t i = 0; inserted && i < session->n_labels; i++)
        inserted = DATABASE_RUN(index, error, "INSERT OR REPLACE INTO labels VALUES (?, ?, ?)", "sss",
                                session->id, session->labels[i]->key, session->labels[i]->value);
    free(name);
    free(text);
    json_decref(document);
    return inserted;
}

bool collection_add(struct collection *collection, const char *serial, const struct arrival *arrivals,
                    size_t count, struct error *error)
{
    if (!stored_file_sync_names(collection->folder, error))
        return false;
    sqlite3 *index = enter(collection);
    bool added = DATABASE_RUN(index, error, "BEGIN IMMEDIATE", "");
    for (size_t i = 0; added && i < count; i++)
        added = insert_session(index, serial, &arrivals[i], error);
    return leave(collection, database_end(index, added, error));
}

static char *selection_sql(const struct session_choice *choice)
{
    sqlite3_str *sql = sqlite3_str_new(NULL);
    sqlite3_str_appendall(
        sql, "SELECT id, state, reason, evicted != '', bytes, crc32, damaged FROM sessions WHERE true");
    if (choice->since_unix_ns)
        sqlite3_str_appendf(sql, " AND started_unix_ns >= %llu", (unsigned long long)choice->since_unix_ns);
    if (choice->until_unix_ns)
        sqlite3_str_appendf(sql, " AND started_unix_ns < %llu", (unsigned long long)choice->until_unix_ns);
    const char *const columns[][2] = {
        {"app", choice->app}, {"serial", choice->serial}, {"model", choice->model}};
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        if (columns[i][1])
            sqlite3_str_appendf(sql, " AND %s = %Q", columns[i][0], columns[i][1]);
    VEC_EACH (label, &choice->labels) {
        int length = strcspn(*label, "=");
        sqlite3_str_appendf(
            sql,
            " AND EXISTS (SELECT 1 FROM labels WHERE labels.id = sessions.id AND key = %.*Q AND value = %Q)",
            length, *label, *label + length + 1);
    }
    sqlite3_str_appendall(sql, " ORDER BY started_unix_ns, id");
    return must_allocate(sqlite3_str_finish(sql));
}

bool collection_select(struct collection *collection, const struct session_choice *choice,
                       void (*visit)(const struct indexed_session *session, void *context), void *context,
                       struct error *error)
{
    char *sql = selection_sql(choice);
    sqlite3_stmt *row = database_query(enter(collection), error, sql, "");
    sqlite3_free(sql);
    int step;
    while ((step = database_step(row, error)) == SQLITE_ROW) {
        struct stored_file file = {sqlite3_column_int64(row, 4), sqlite3_column_int64(row, 5),
                                   sqlite3_column_int(row, 6)};
        visit(&(struct indexed_session){column_text(row, 0), column_text(row, 1), column_text(row, 2),
                                        sqlite3_column_int(row, 3), file},
              context);
    }
    sqlite3_finalize(row);
    return leave(collection, step == SQLITE_DONE);
}

// ---- Devices

bool collection_read_setup(struct collection *collection, const char *serial, struct device_setup *setup,
                           struct error *error)
{
    sqlite3_stmt *row = database_query(
        enter(collection), error,
        "SELECT instance, pushed, root, lost, schedules, quota FROM devices WHERE serial = ?", "s", serial);
    int step = database_step(row, error);
    *setup = (struct device_setup){0};
    if (step == SQLITE_ROW)
        *setup = (struct device_setup){
            .instance = xstrdup(column_text(row, 0)),
            .is_pushed = sqlite3_column_int(row, 1),
            .is_root = sqlite3_column_int(row, 2),
            .is_lost = sqlite3_column_int(row, 3),
            .schedules = database_read_message(row, 4, &perfd__schedule_list__descriptor, error),
            .quota = database_read_message(row, 5, &perfd__quota__descriptor, error),
        };
    sqlite3_finalize(row);
    return leave(collection, step == SQLITE_DONE || (setup->schedules && setup->quota));
}

bool collection_write_setup(struct collection *collection, const char *serial,
                            const struct device_setup *setup, struct error *error)
{
    ProtobufCBinaryData schedules = message_pack(&setup->schedules->base),
                        quota = message_pack(&setup->quota->base);
    bool written =
        DATABASE_RUN(enter(collection), error,
                     "INSERT INTO devices VALUES (?1, 0, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO UPDATE"
                     " SET (instance, pushed, root, lost, schedules, quota) = (?2, ?3, ?4, ?5, ?6, ?7)",
                     "ssiiibb", serial, setup->instance, (uint64_t)setup->is_pushed, (uint64_t)setup->is_root,
                     (uint64_t)setup->is_lost, schedules, quota);
    free(schedules.data);
    free(quota.data);
    return leave(collection, written);
}

void device_setup_free(struct device_setup *setup)
{
    free(setup->instance);
    message_free(setup->schedules);
    message_free(setup->quota);
}

bool collection_mark_complete(struct collection *collection, const char *serial, struct error *error)
{
    sqlite3 *index = enter(collection);
    return leave(collection,
                 DATABASE_RUN(index, error, "UPDATE devices SET swept_unix_ns = ? WHERE serial = ?", "is",
                              unix_ns(), serial));
}

bool collection_list_devices(struct collection *collection,
                             void (*visit)(const char *serial, uint64_t completed_unix_ns, void *context),
                             void *context, struct error *error)
{
    sqlite3_stmt *row =
        database_query(enter(collection), error, "SELECT serial, swept_unix_ns FROM devices", "");
    int step;
    while ((step = database_step(row, error)) == SQLITE_ROW)
        visit(column_text(row, 0), sqlite3_column_int64(row, 1), context);
    sqlite3_finalize(row);
    return leave(collection, step == SQLITE_DONE);
}

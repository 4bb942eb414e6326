#include "common/base/database.h"

#include <errno.h>
#include <stdarg.h>

#include "common/base/memory.h"

// The log is kept short so that it does not eat a small disk. There may be no temporary folder.
static const char settings[] =
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON;"
    "PRAGMA wal_autocheckpoint = 64; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -512;";

static bool explain(sqlite3 *database, struct error *error)
{
    bool full = sqlite3_errcode(database) == SQLITE_FULL || sqlite3_system_errno(database) == ENOSPC;
    return FAIL(error, full ? ERROR_DISK_FULL : ERROR_IO, "cannot use the catalogue %s: %s",
                sqlite3_db_filename(database, "main"), full ? "the disk is full" : sqlite3_errmsg(database));
}

static bool run_script(sqlite3 *database, const char *sql, struct error *error)
{
    return sqlite3_exec(database, sql, NULL, NULL, NULL) == SQLITE_OK || explain(database, error);
}

static bool migrate(sqlite3 *database, const char *const *migrations, int version, struct error *error)
{
    uint64_t stored;
    if (database_read_number(database_query(database, error, "PRAGMA user_version", ""), &stored, error) !=
        SQLITE_ROW)
        return false;
    int found = (int)stored;
    if (found < 0 || found > version)
        return FAIL(error, ERROR_VERSION,
                    "the catalogue %s has version %d, and this perfd knows up to %d; run a newer perfd, or "
                    "use another state directory",
                    sqlite3_db_filename(database, "main"), found, version);

    bool migrated = run_script(database, settings, error);
    for (; migrated && found < version; found++) {
        char *script = xasprintf("BEGIN; %s; PRAGMA user_version = %d", migrations[found], found + 1);
        migrated = database_end(database, run_script(database, script, error), error);
        free(script);
    }
    return migrated;
}

sqlite3 *database_open(const char *path, const char *const *migrations, int version, struct error *error)
{
    sqlite3 *database;
    if (sqlite3_open(path, &database) != SQLITE_OK) {
        error_set(error, ERROR_IO, "cannot open the catalogue %s: %s", path, sqlite3_errmsg(database));
    } else {
        // For someone who looks at the file with the sqlite3 shell.
        sqlite3_busy_timeout(database, 1000);
        if (migrate(database, migrations, version, error))
            return database;
    }
    sqlite3_close(database);
    return NULL;
}

sqlite3_stmt *database_query(sqlite3 *database, struct error *error, const char *sql, const char *types, ...)
{
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v2(database, sql, -1, &statement, NULL) != SQLITE_OK) {
        explain(database, error);
        return NULL;
    }
    va_list arguments;
    va_start(arguments, types);
    for (int i = 0; types[i]; i++) {
        if (types[i] == 's') {
            sqlite3_bind_text(statement, i + 1, va_arg(arguments, const char *), -1, SQLITE_STATIC);
        } else if (types[i] == 'i') {
            sqlite3_bind_int64(statement, i + 1, (sqlite3_int64)va_arg(arguments, uint64_t));
        } else {
            ProtobufCBinaryData bytes = va_arg(arguments, ProtobufCBinaryData);
            sqlite3_bind_blob(statement, i + 1, bytes.data, bytes.len, SQLITE_STATIC);
        }
    }
    va_end(arguments);
    return statement;
}

int database_step(sqlite3_stmt *statement, struct error *error)
{
    if (!statement)
        return SQLITE_ERROR;
    int result = sqlite3_step(statement);
    if (result == SQLITE_ROW || result == SQLITE_DONE)
        return result;
    explain(sqlite3_db_handle(statement), error);
    return SQLITE_ERROR;
}

void *database_read_message(sqlite3_stmt *row, int column, const ProtobufCMessageDescriptor *type,
                            struct error *error)
{
    const uint8_t *bytes = sqlite3_column_blob(row, column);
    void *message = sqlite3_column_type(row, column) == SQLITE_BLOB
                        ? protobuf_c_message_unpack(type, NULL, sqlite3_column_bytes(row, column), bytes)
                        : NULL;
    if (!message)
        error_set(error, ERROR_IO, "the catalogue %s is damaged: a %s in it cannot be read",
                  sqlite3_db_filename(sqlite3_db_handle(row), "main"), type->short_name);
    return message;
}

int database_read_number(sqlite3_stmt *statement, uint64_t *number, struct error *error)
{
    int step = database_step(statement, error);
    if (step == SQLITE_ROW)
        *number = sqlite3_column_int64(statement, 0);
    sqlite3_finalize(statement);
    return step;
}

bool database_finish(sqlite3_stmt *statement, struct error *error)
{
    bool done = database_step(statement, error) != SQLITE_ERROR;
    sqlite3_finalize(statement);
    return done;
}

bool database_end(sqlite3 *database, bool succeeded, struct error *error)
{
    if (succeeded && run_script(database, "COMMIT", error))
        return true;
    sqlite3_exec(database, "ROLLBACK", NULL, NULL, NULL);
    return false;
}

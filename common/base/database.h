// An SQLite file that is durable at each commit, and brought up to the present schema when opened.
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <sqlite3.h>

#include "common/base/error.h"

// `migrations[n]` takes the schema from version n to n + 1. A file of a later version is refused untouched.
sqlite3 *database_open(const char *path, const char *const *migrations, int version, struct error *error);

// Prepares a statement. `types` has a letter for each further argument, bound in order: s for a string, i for
// a uint64_t, b for a ProtobufCBinaryData. Strings and bytes must last as long as the statement.
sqlite3_stmt *database_query(sqlite3 *database, struct error *error, const char *sql, const char *types, ...);

// Steps a statement, which may be NULL after a failure. Returns SQLITE_ROW, SQLITE_DONE, or SQLITE_ERROR with
// `error` filled in.
int database_step(sqlite3_stmt *statement, struct error *error);

// A column of the present row, for message_free.
void *database_read_message(sqlite3_stmt *row, int column, const ProtobufCMessageDescriptor *type,
                            struct error *error);

// As database_step, but it reads the first column of a row, if there is one, and frees the statement.
int database_read_number(sqlite3_stmt *statement, uint64_t *number, struct error *error);

// Runs a statement, which may be NULL after a failure, and frees it.
bool database_finish(sqlite3_stmt *statement, struct error *error);

#define DATABASE_RUN(database, error, ...) \
    database_finish(database_query(database, error, __VA_ARGS__), error)

// Ends a transaction: commits it if `succeeded`, and otherwise, or if that fails, rolls it back.
bool database_end(sqlite3 *database, bool succeeded, struct error *error);

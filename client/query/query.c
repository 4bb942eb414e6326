#include "client/query/query.h"

#include "client/os/interrupts.h"
#include "client/query/functions.h"
#include "client/query/mistakes.h"
#include "client/query/virtual_tables.h"
#include "common/base/text.h"

enum {
    STEPS_BETWEEN_LOOKS = 100000 // for an interrupt
};

struct query {
    struct store *store;
    const char *sql;
    sqlite3 *database;
    bool was_refused;
};

static int authorize(void *context, int action, const char *first, const char *second, const char *schema,
                     const char *view)
{
    (void)schema, (void)view;
    // These run code from a file, or from an address.
    static text_patterns unsafe = {"load_extension", "fts3_tokenizer", NULL};
    // SQLite asks for the last when it first meets a virtual table, and writes nothing.
    bool allowed = action == SQLITE_SELECT || action == SQLITE_READ || action == SQLITE_RECURSIVE ||
                   (action == SQLITE_FUNCTION && !text_matches_any(unsafe, second)) ||
                   (action == SQLITE_UPDATE && strcmp(first, "sqlite_master") == 0);
    ((struct query *)context)->was_refused |= !allowed;
    return allowed ? SQLITE_OK : SQLITE_DENY;
}

static bool open_database(struct query *query, struct error *error)
{
    // A large sort goes through temporary files, which the file system memdb keeps in memory. That is much
    // faster than temp_store = MEMORY, which sorts all the rows as one linked list.
    sqlite3_config(SQLITE_CONFIG_MEMDB_MAXSIZE, (sqlite3_int64)(SIZE_MAX / 4));
    int flags = SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(":memory:", &query->database, flags, "memdb") != SQLITE_OK ||
        // A misspelt "column" would otherwise be taken for text.
        sqlite3_db_config(query->database, SQLITE_DBCONFIG_DQS_DML, 0, NULL) != SQLITE_OK ||
        !virtual_tables_add(query->database, query->store) || !sql_functions_add(query->database))
        return FAIL(error, ERROR_INTERNAL, "cannot set up SQLite: %s", sqlite3_errmsg(query->database));
    sqlite3_limit(query->database, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_set_authorizer(query->database, authorize, query);
    return true;
}

static bool refuse(struct error *error)
{
    return FAIL(error, ERROR_USAGE,
                "a query can only read: it is one SELECT, which may begin with WITH, and cannot "
                "write, attach a file, use a pragma or load an extension");
}

static bool fail(const struct query *query, struct error *error)
{
    int code = sqlite3_errcode(query->database);
    if (query->was_refused)
        return refuse(error);
    if (code == SQLITE_INTERRUPT)
        return FAIL(error, ERROR_BUSY, "the query was interrupted");
    char *text = mistake_describe(query->store, sqlite3_errmsg(query->database));
    error_set(error, code == SQLITE_ERROR ? ERROR_USAGE : ERROR_INVALID, "the query failed: %s", text);
    free(text);
    return false;
}

// `statement` must be finalized even after a failure.
static bool prepare(struct query *query, sqlite3_stmt **statement, struct error *error)
{
    const char *rest;
    if (sqlite3_prepare_v2(query->database, query->sql, -1, statement, &rest) != SQLITE_OK)
        return fail(query, error);
    if (!*statement)
        return FAIL(error, ERROR_USAGE, "the query is empty; see 'perfctl query --help'");
    // Nothing asks the authorizer about VACUUM.
    if (!sqlite3_stmt_readonly(*statement) || !sqlite3_column_count(*statement))
        return refuse(error);
    if (sqlite3_bind_parameter_count(*statement))
        return FAIL(error, ERROR_USAGE,
                    "the query has a parameter, such as ? or $name, which nothing gives a value");
    sqlite3_stmt *second = NULL;
    bool is_alone = sqlite3_prepare_v2(query->database, rest, -1, &second, NULL) == SQLITE_OK && !second;
    sqlite3_finalize(second);
    return is_alone ||
           FAIL(error, ERROR_USAGE, "a query is one statement; WITH names the steps of a long one");
}

struct query *query_new(struct store *store, const char *sql, struct error *error)
{
    struct query *query = NEW_WITH(struct query, .store = store, .sql = sql);
    sqlite3_stmt *statement = NULL;
    bool valid = open_database(query, error) && prepare(query, &statement, error);
    sqlite3_finalize(statement);
    if (valid)
        return query;
    query_free(query);
    return NULL;
}

static int is_interrupted(void *unused)
{
    (void)unused;
    return interrupts_take();
}

bool query_run(struct query *query, enum result_format format, struct error *error)
{
    sqlite3_stmt *statement = NULL;
    interrupts_catch();
    sqlite3_progress_handler(query->database, STEPS_BETWEEN_LOOKS, is_interrupted, NULL);
    bool done = prepare(query, &statement, error) && (results_print(statement, format) || fail(query, error));
    sqlite3_finalize(statement);
    return done;
}

void query_free(struct query *query)
{
    if (query)
        sqlite3_close(query->database);
    free(query);
}

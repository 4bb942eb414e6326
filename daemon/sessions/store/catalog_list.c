#include "daemon/sessions/store/catalog_list.h"

#include "common/base/session_state.h"

// With a label, the search runs along that label's index, which is in the sessions' order too.
static void append_source(sqlite3_str *sql, const Perfd__List *filter, const struct list_cursor *cursor)
{
    if (filter->n_labels)
        sqlite3_str_appendf(sql,
                            " FROM (SELECT session AS place FROM labels WHERE key = %Q AND value = %Q) CROSS "
                            "JOIN sessions WHERE number = place",
                            filter->labels[0]->key, filter->labels[0]->value);
    else
        sqlite3_str_appendall(sql, " FROM (SELECT number AS place, * FROM sessions) WHERE true");
    sqlite3_str_appendf(sql, " AND place > %llu AND place < %llu", (unsigned long long)cursor->after,
                        (unsigned long long)cursor->before);
    for (size_t i = 1; i < filter->n_labels; i++)
        sqlite3_str_appendf(
            sql,
            " AND EXISTS (SELECT 1 FROM labels WHERE labels.session = number AND key = %Q AND value = %Q)",
            filter->labels[i]->key, filter->labels[i]->value);
}

static void append_tests(sqlite3_str *sql, const Perfd__List *filter)
{
    if (filter->active)
        sqlite3_str_appendall(sql, " AND " CATALOG_IS_ACTIVE);
    if (filter->uncollected)
        sqlite3_str_appendall(sql, " AND " CATALOG_IS_UNCOLLECTED);
    if (filter->evicted)
        sqlite3_str_appendall(sql, " AND evicted");
    if (filter->app[0])
        sqlite3_str_appendf(sql, " AND app = %Q", filter->app);
    if (filter->since_unix_ns)
        sqlite3_str_appendf(sql, " AND started_unix_ns >= %llu", (unsigned long long)filter->since_unix_ns);
    if (filter->until_unix_ns)
        sqlite3_str_appendf(sql, " AND started_unix_ns < %llu", (unsigned long long)filter->until_unix_ns);

    // The row of a session that found its app still says that it waits.
    bool chosen[PERFD__STATE__STATE_INTERRUPTED + 1] = {0};
    for (size_t i = 0; i < filter->n_states; i++)
        if ((unsigned)filter->states[i] < COUNT_OF(chosen))
            chosen[filter->states[i]] = true;
    chosen[PERFD__STATE__STATE_WAITING] |= chosen[PERFD__STATE__STATE_RUNNING];
    if (!filter->n_states)
        return;
    sqlite3_str_appendall(sql, " AND state IN (");
    const char *comma = "";
    for (size_t state = 0; state < COUNT_OF(chosen); state++) {
        if (chosen[state]) {
            sqlite3_str_appendf(sql, "%s%Q", comma, state_name(state));
            comma = ", ";
        }
    }
    sqlite3_str_appendall(sql, ")");
}

// With `newest_left_out`, only the number of the newest session that the limit leaves out.
static sqlite3_stmt *search(sqlite3 *database, const Perfd__List *filter, const struct list_cursor *cursor,
                            bool newest_left_out, struct error *error)
{
    sqlite3_str *sql = sqlite3_str_new(database);
    sqlite3_str_appendall(sql, newest_left_out ? "SELECT place" : "SELECT place, session");
    append_source(sql, filter, cursor);
    append_tests(sql, filter);
    if (newest_left_out)
        sqlite3_str_appendf(sql, " ORDER BY place DESC LIMIT 1 OFFSET %u", filter->limit);
    else
        sqlite3_str_appendall(sql, " ORDER BY place");
    char *text = must_allocate(sqlite3_str_finish(sql));
    sqlite3_stmt *query = database_query(database, error, text, "");
    sqlite3_free(text);
    return query;
}

// Numbers follow the start times but for a clock that was set, so this leaves few rows to pass over.
static bool narrow_by_time(sqlite3 *database, const Perfd__List *filter, struct list_cursor *cursor,
                           struct error *error)
{
    if (!filter->since_unix_ns && !filter->until_unix_ns)
        return true;
    uint64_t until_ns = filter->until_unix_ns ? MIN(filter->until_unix_ns, (uint64_t)INT64_MAX) : INT64_MAX;
    sqlite3_stmt *query =
        database_query(database, error,
                       "SELECT min(number) - 1, max(number) + 1 FROM sessions INDEXED BY sessions_by_start "
                       "WHERE started_unix_ns >= ? AND started_unix_ns < ?",
                       "ii", MIN(filter->since_unix_ns, (uint64_t)INT64_MAX), until_ns);
    bool found = database_step(query, error) == SQLITE_ROW;
    if (found) {
        cursor->after = sqlite3_column_int64(query, 0);
        cursor->before = MIN(cursor->before, (uint64_t)sqlite3_column_int64(query, 1));
    }
    sqlite3_finalize(query);
    return found;
}

static bool begin_list(sqlite3 *database, const Perfd__List *filter, struct list_cursor *cursor,
                       struct error *error)
{
    *cursor = (struct list_cursor){.begun = true, .before = INT64_MAX};
    if (filter->before[0]) {
        int found = database_read_number(
            database_query(database, error, "SELECT number FROM sessions WHERE id = ?", "s", filter->before),
            &cursor->before, error);
        if (found != SQLITE_ROW)
            return found == SQLITE_DONE &&
                   FAIL(error, ERROR_NOT_FOUND, "there is no session %s", filter->before);
    }
    if (!narrow_by_time(database, filter, cursor, error))
        return false;
    int found = filter->limit ? database_read_number(search(database, filter, cursor, true, error),
                                                     &cursor->after, error)
                              : SQLITE_DONE;
    cursor->has_older = found == SQLITE_ROW;
    return found != SQLITE_ERROR;
}

bool catalog_list(struct catalog *catalog, const Perfd__List *filter, struct list_cursor *cursor,
                  bool (*take)(Perfd__Session *session, void *context), void *context, bool *more,
                  struct error *error)
{
    *more = false;
    if (!cursor->begun && !begin_list(catalog_database(catalog), filter, cursor, error))
        return false;
    sqlite3_stmt *query = search(catalog_database(catalog), filter, cursor, false, error);
    int step = SQLITE_DONE;
    while (!*more && (step = database_step(query, error)) == SQLITE_ROW) {
        Perfd__Session *session = database_read_message(query, 1, &perfd__session__descriptor, error);
        if (!session)
            break;
        cursor->after = sqlite3_column_int64(query, 0);
        *more = !take(session, context);
    }
    sqlite3_finalize(query);
    return *more || step == SQLITE_DONE;
}

bool catalog_totals(struct catalog *catalog, Perfd__Status *status, struct error *error)
{
    uint64_t *const totals[] = {&status->sessions,
                                &status->recordings,
                                &status->stored_bytes,
                                &status->failed_sessions,
                                &status->interrupted_sessions,
                                &status->uncollected_sessions,
                                &status->evicted_sessions,
                                &status->samples,
                                &status->lost_samples};
    sqlite3_stmt *query = database_query(catalog_database(catalog), error,
                                         "SELECT sessions, recordings, bytes, failed, interrupted, "
                                         "uncollected, evicted, samples, lost FROM totals",
                                         "");
    int step = database_step(query, error);
    for (size_t i = 0; step == SQLITE_ROW && i < COUNT_OF(totals); i++)
        *totals[i] = sqlite3_column_int64(query, i);
    sqlite3_finalize(query);
    return step != SQLITE_ERROR;
}

#include "daemon/schedules/schedule_parts.h"

#include "common/base/message.h"

bool store_read_schedules(struct sessions *sessions, runner_list *runners, struct error *error)
{
    sqlite3 *database = catalog_database(sessions_catalog(sessions));
    sqlite3_stmt *query = database_query(database, error, "SELECT schedule, progress FROM schedules", "");
    int step;
    while ((step = database_step(query, error)) == SQLITE_ROW) {
        struct runner runner = {
            sessions, .schedule = database_read_message(query, 0, &perfd__schedule__descriptor, error),
            .progress = database_read_message(query, 1, &perfd__schedule_progress__descriptor, error)};
        if (!runner.schedule || !runner.progress) {
            runner_free(&runner);
            break;
        }
        VEC_PUSH(runners, runner);
    }
    sqlite3_finalize(query);
    return step == SQLITE_DONE;
}

static bool write_schedule(sqlite3 *database, const void *context, struct error *error)
{
    const struct runner *runner = context;
    ProtobufCBinaryData schedule = message_pack(&runner->schedule->base),
                        progress = message_pack(&runner->progress->base);
    bool written = DATABASE_RUN(database, error, "REPLACE INTO schedules VALUES (?, ?, ?)", "sbb",
                                runner->schedule->name, schedule, progress);
    free(schedule.data);
    free(progress.data);
    return written;
}

bool store_save_schedule(const struct runner *runner, struct error *error)
{
    return catalog_change(sessions_catalog(runner->sessions), write_schedule, runner, error);
}

static bool write_removal(sqlite3 *database, const void *name, struct error *error)
{
    return DATABASE_RUN(database, error, "DELETE FROM schedules WHERE name = ?", "s", name);
}

bool store_remove_schedule(struct catalog *catalog, const char *name, struct error *error)
{
    return catalog_change(catalog, write_removal, name, error);
}

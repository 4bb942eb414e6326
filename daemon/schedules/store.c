#include "daemon/schedules/store.h"

#include "common/base/message.h"

bool store_read_schedules(struct catalog *catalog, stored_schedule_list *all, struct error *error)
{
    sqlite3_stmt *query =
        database_query(catalog_database(catalog), error, "SELECT schedule, progress FROM schedules", "");
    int step;
    while ((step = database_step(query, error)) == SQLITE_ROW) {
        struct stored_schedule stored = {
            database_read_message(query, 0, &perfd__schedule__descriptor, error),
            database_read_message(query, 1, &perfd__schedule_progress__descriptor, error)};
        if (!stored.schedule || !stored.progress) {
            message_free(stored.schedule);
            message_free(stored.progress);
            break;
        }
        VEC_PUSH(all, stored);
    }
    sqlite3_finalize(query);
    return step == SQLITE_DONE;
}

static bool write_schedule(sqlite3 *database, const void *context, struct error *error)
{
    const struct stored_schedule *stored = context;
    ProtobufCBinaryData schedule = message_pack(&stored->schedule->base),
                        progress = message_pack(&stored->progress->base);
    bool written = DATABASE_RUN(database, error, "REPLACE INTO schedules VALUES (?, ?, ?)", "sbb",
                                stored->schedule->name, schedule, progress);
    free(schedule.data);
    free(progress.data);
    return written;
}

bool store_save_schedule(struct catalog *catalog, struct stored_schedule stored, struct error *error)
{
    return catalog_change(catalog, write_schedule, &stored, error);
}

static bool write_removal(sqlite3 *database, const void *name, struct error *error)
{
    return DATABASE_RUN(database, error, "DELETE FROM schedules WHERE name = ?", "s", name);
}

bool store_remove_schedule(struct catalog *catalog, const char *name, struct error *error)
{
    return catalog_change(catalog, write_removal, name, error);
}

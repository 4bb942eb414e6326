#include "daemon/sessions/store/retention.h"

#include <inttypes.h>

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/base/message.h"
#include "common/base/session_reasons.h"
#include "daemon/platform/linux/log.h"
#include "daemon/platform/linux/timer.h"
#include "daemon/sessions/store/catalog_list.h"
#include "daemon/sessions/store/removal.h"

// Nothing tells when something else fills the disk, or when the wall clock jumps.
#define FLOOR_CHECK_NS (5 * NS_PER_SECOND)
#define AGE_CHECK_NS (3600 * NS_PER_SECOND)
// 2020. A session that ended earlier did so before the device knew the time, and its age is unknown.
#define EARLIEST_TRUE_TIME_NS (1577836800 * NS_PER_SECOND)

struct retention {
    struct retention_host host;
    Perfd__Quota *quota;
    struct event *timer;
};

// Sets `*limit` to the word for the limit that would be passed, or to NULL.
static bool find_excess(const struct retention *retention, struct usage usage, const char **limit,
                        struct error *error)
{
    const Perfd__Quota *quota = retention->quota;
    Perfd__Status stored = PERFD__STATUS__INIT;
    if ((quota->max_bytes || quota->max_count) && !catalog_totals(retention->host.catalog, &stored, error))
        return false;
    *limit = quota->max_bytes && stored.stored_bytes + usage.bytes > quota->max_bytes      ? EVICTED_FOR_SIZE
             : quota->max_count && stored.recordings + usage.recordings > quota->max_count ? EVICTED_FOR_COUNT
             : quota->min_free_bytes &&
                     state_dir_free_bytes(retention->host.dir) < quota->min_free_bytes + usage.unwritten_bytes
                 ? EVICTED_FOR_FREE_SPACE
                 : NULL;
    return true;
}

// Frees `query`. Sets `*session` to NULL if it has no row.
static bool read_candidate(sqlite3_stmt *query, Perfd__Session **session, struct error *error)
{
    int step = database_step(query, error);
    *session =
        step == SQLITE_ROW ? database_read_message(query, 0, &perfd__session__descriptor, error) : NULL;
    sqlite3_finalize(query);
    return *session || step == SQLITE_DONE;
}

static bool find_next_to_go(const struct retention *retention, Perfd__Session **session, struct error *error)
{
    return read_candidate(database_query(catalog_database(retention->host.catalog), error,
                                         "SELECT session FROM sessions WHERE " CATALOG_IS_EVICTABLE
                                         " ORDER BY collected DESC, number LIMIT 1",
                                         ""),
                          session, error);
}

static bool find_oldest(const struct retention *retention, Perfd__Session **session, struct error *error)
{
    return read_candidate(database_query(catalog_database(retention->host.catalog), error,
                                         "SELECT session FROM sessions WHERE " CATALOG_IS_EVICTABLE
                                         " AND ended_unix_ns > ? ORDER BY ended_unix_ns LIMIT 1",
                                         "i", EARLIEST_TRUE_TIME_NS),
                          session, error);
}

// Takes over `session`.
static bool evict(const struct retention *retention, Perfd__Session *session, const char *limit,
                  struct error *error)
{
    const struct retention_host *host = &retention->host;
    bool evicted = removal_evict(host->catalog, host->dir, session, limit, error);
    if (evicted) {
        log_info("the recording of session %s was evicted, for the quota's limit on %s", session->id, limit);
        host->evicted(host->context, session);
    }
    message_free(session);
    return evicted;
}

// Nothing is evicted for a size that evicting everything would not make room for.
static bool check_size_can_fit(const struct retention *retention, uint64_t live_bytes, struct error *error)
{
    uint64_t max_bytes = retention->quota->max_bytes;
    Perfd__Status stored = PERFD__STATUS__INIT;
    if (!max_bytes)
        return true;
    if (live_bytes > max_bytes)
        return FAIL(error, REASON_QUOTA, "the running sessions alone fill the quota of %" PRIu64 " bytes",
                    max_bytes);
    if (!catalog_totals(retention->host.catalog, &stored, error))
        return false;
    uint64_t kept_bytes = stored.stored_bytes + live_bytes;
    if (kept_bytes <= max_bytes)
        return true;
    sqlite3_stmt *query = database_query(
        catalog_database(retention->host.catalog), error,
        "SELECT bytes FROM sessions WHERE " CATALOG_IS_EVICTABLE " ORDER BY collected DESC, number", "");
    int step = SQLITE_ROW;
    while (kept_bytes > max_bytes && (step = database_step(query, error)) == SQLITE_ROW)
        kept_bytes -= sqlite3_column_int64(query, 0);
    sqlite3_finalize(query);
    return step == SQLITE_ROW ||
           (step == SQLITE_DONE &&
            FAIL(error, REASON_QUOTA,
                 "the sessions that are running or pinned fill the quota of %" PRIu64 " bytes", max_bytes));
}

bool retention_make_room(struct retention *retention, uint64_t recordings, uint64_t bytes,
                         struct error *error)
{
    struct usage usage = retention->host.live_usage(retention->host.context);
    usage = (struct usage){usage.recordings + recordings, usage.bytes + bytes, usage.unwritten_bytes + bytes};
    if (!check_size_can_fit(retention, usage.bytes, error))
        return false;

    const char *limit;
    Perfd__Session *session;
    while (find_excess(retention, usage, &limit, error)) {
        if (!limit)
            return true;
        if (!find_next_to_go(retention, &session, error))
            return false;
        if (!session)
            return FAIL(error, REASON_QUOTA,
                        "the quota's limit on %s is reached, and every recording is running or pinned",
                        limit);
        if (!evict(retention, session, limit, error))
            return false;
    }
    return false;
}

// Evicts at most one recording, so that clients are served in between. `*wait_ns` is how long until the next
// step, or UINT64_MAX.
static bool take_step(struct retention *retention, uint64_t *wait_ns, struct error *error)
{
    const Perfd__Quota *quota = retention->quota;
    const char *limit;
    Perfd__Session *session = NULL;
    *wait_ns = 0;
    if (quota->max_age_ns && !find_oldest(retention, &session, error))
        return false;
    uint64_t now = unix_ns(), expiry = session ? session->ended_unix_ns + quota->max_age_ns : UINT64_MAX;
    if (session && expiry <= now)
        return evict(retention, session, EVICTED_FOR_AGE, error);
    message_free(session);

    if (!find_excess(retention, retention->host.live_usage(retention->host.context), &limit, error) ||
        !find_next_to_go(retention, &session, error))
        return false;
    if (limit && session)
        return evict(retention, session, limit, error);
    *wait_ns = MIN(expiry == UINT64_MAX ? UINT64_MAX : MIN(expiry - now, AGE_CHECK_NS),
                   session && quota->min_free_bytes ? FLOOR_CHECK_NS : UINT64_MAX);
    message_free(session);
    return true;
}

static void on_timer(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct retention *retention = context;
    struct error error;
    uint64_t wait_ns;
    if (!take_step(retention, &wait_ns, &error)) {
        log_error("%s", error.message);
        wait_ns = FLOOR_CHECK_NS;
    }
    if (wait_ns != UINT64_MAX)
        timer_set(retention->timer, wait_ns);
}

void retention_review(struct retention *retention)
{
    const Perfd__Quota *quota = retention->quota;
    if (quota->max_bytes || quota->max_count || quota->max_age_ns || quota->min_free_bytes)
        timer_set(retention->timer, 0);
}

struct retention *retention_open(const struct retention_host *host, struct error *error)
{
    sqlite3_stmt *query =
        database_query(catalog_database(host->catalog), error, "SELECT quota FROM settings", "");
    Perfd__Quota *quota = database_step(query, error) == SQLITE_ERROR
                              ? NULL
                              : database_read_message(query, 0, &perfd__quota__descriptor, error);
    sqlite3_finalize(query);
    if (!quota)
        return NULL;
    struct retention *retention = NEW(struct retention);
    *retention = (struct retention){*host, quota, evtimer_new(host->loop, on_timer, retention)};
    retention_review(retention);
    return retention;
}

void retention_close(struct retention *retention)
{
    if (!retention)
        return;
    event_free(retention->timer);
    message_free(retention->quota);
    free(retention);
}

const Perfd__Quota *retention_quota(const struct retention *retention)
{
    return retention->quota;
}

static bool write_quota(sqlite3 *database, const void *quota, struct error *error)
{
    ProtobufCBinaryData packed = message_pack(quota);
    bool written = DATABASE_RUN(database, error, "UPDATE settings SET quota = coalesce(?, x'')", "b", packed);
    free(packed.data);
    return written;
}

bool retention_set_quota(struct retention *retention, const Perfd__Quota *quota, struct error *error)
{
    if (quota->base.n_unknown_fields)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "the quota has a limit (field %u of Quota) that this perfd lacks; upgrade perfd",
                    quota->base.unknown_fields[0].tag);
    if ((quota->max_bytes | quota->max_count | quota->max_age_ns | quota->min_free_bytes) >> 62)
        return FAIL(error, ERROR_LIMIT, "a limit of the quota is larger than perfd can count; 0 means none");
    // A slip of the unit would evict every recording.
    uint64_t disk_bytes = state_dir_disk_bytes(retention->host.dir);
    if (quota->min_free_bytes >= disk_bytes && quota->min_free_bytes != retention->quota->min_free_bytes)
        return FAIL(error, ERROR_INVALID,
                    "%" PRIu64 " MB can never be free: the whole disk of %s has %" PRIu64 " MB",
                    quota->min_free_bytes >> 20, state_dir_path(retention->host.dir), disk_bytes >> 20);
    if (!catalog_change(retention->host.catalog, write_quota, quota, error))
        return false;
    message_free(retention->quota);
    retention->quota = message_copy(&quota->base);
    retention_review(retention);
    return true;
}

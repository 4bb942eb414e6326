// perfctl quota: the limits on all of a daemon's recordings together.
#include "client/device/transport/locate.h"
#include "client/device/transport/requests.h"
#include "client/text/message_json.h"
#include "client/text/print.h"
#include "client/text/units.h"
#include "common/base/message.h"

static const struct flag quota_flags[] = {
    {"max-size", 0, "SIZE", "all recordings together, running ones too"},
    {"max-count", 0, "N", "how many recordings"},
    {"max-age", 0, "TIME", "how long to keep one, such as 14d"},
    {"min-free", 0, "SIZE", "free space to leave on the disk"},
    {0},
};

static bool read_limits(const struct invocation *invocation, Perfd__Quota *quota, struct error *error)
{
    return flag_size(invocation, "max-size", &quota->max_bytes, error) &&
           flag_number(invocation, "max-count", 0, INT32_MAX, &quota->max_count, error) &&
           flag_duration(invocation, "max-age", &quota->max_age_ns, error) &&
           flag_size(invocation, "min-free", &quota->min_free_bytes, error);
}

static void print_quota(const Perfd__Quota *quota, const Perfd__Status *status)
{
    print_line(stdout, "size:  %s, of %s", format_size(status->stored_bytes).text,
               quota->max_bytes ? format_size(quota->max_bytes).text : "no limit");
    print_line(stdout, "count: %s, of %s", format_count(status->recordings).text,
               quota->max_count ? format_count(quota->max_count).text : "no limit");
    print_line(stdout, "age:   %s", quota->max_age_ns ? format_period(quota->max_age_ns).text : "no limit");
    print_line(stdout, "free:  %s, with %s%s", format_size(status->free_bytes).text,
               quota->min_free_bytes ? "a floor of " : "no floor",
               quota->min_free_bytes ? format_size(quota->min_free_bytes).text : "");
    fflush(stdout);
    if (status->active_sessions)
        print_note("these figures leave out the running sessions, which count too; 'perfctl list --active' "
                   "has their sizes");
}

static bool apply(struct connection *connection, const struct invocation *invocation,
                  const Perfd__Status *status, struct error *error)
{
    if (!status->quota)
        return FAIL(error, ERROR_UNSUPPORTED, "this perfd has no quota; upgrade perfd");
    const Perfd__Quota *old = status->quota;
    Perfd__Quota quota = *old;
    if (!read_limits(invocation, &quota, error))
        return false;
    bool changed = quota.max_bytes != old->max_bytes || quota.max_count != old->max_count ||
                   quota.max_age_ns != old->max_age_ns || quota.min_free_bytes != old->min_free_bytes;
    Perfd__Request request = REQUEST(SET_QUOTA, .set_quota = &quota);
    if (changed && !connection_call(connection, &request, PERFD__REPLY__BODY_STATUS, error))
        return false;

    if (invocation->json) {
        json_t *document = message_json(&quota.base);
        json_object_set_new(document, "changed", json_boolean(changed));
        print_json(document);
    } else {
        print_quota(&quota, status);
    }
    return true;
}

static bool run_quota(struct invocation *invocation, struct error *error)
{
    Perfd__Quota typed = PERFD__QUOTA__INIT;
    struct connection *connection =
        read_limits(invocation, &typed, error) ? locate_daemon(invocation, error) : NULL;
    Perfd__Status *status = connection ? request_status(connection, error) : NULL;
    bool applied = status && apply(connection, invocation, status, error);
    message_free(status);
    connection_close(connection);
    return applied;
}

const struct command quota_command = {
    .name = "quota",
    .summary = "Show or set the limits on all of the daemon's recordings",
    .details = "A limit that is not named stays as it is, and 0 is none. To stay within them perfd deletes "
               "recordings:\n"
               "collected ones first, the oldest first, and never one that is running or pinned.",
    .example = "perfctl quota --max-size 2G --max-age 14d --min-free 1G",
    .flags = {quota_flags},
    .fleet = FLEET_QUICK,
    .run = run_quota,
};

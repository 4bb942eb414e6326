#include "client/lab/repair.h"

#include <string.h>

#include "client/device/transport/adb.h"
#include "client/device/transport/device.h"
#include "client/device/transport/pushed.h"
#include "client/device/transport/requests.h"
#include "client/text/layout.h"
#include "client/text/print.h"
#include "common/base/message.h"

enum {
    // An adbd that says that it restarts as root, and never does, must not keep the daemon away.
    MAX_ROOT_REQUESTS = 3
};

struct visit {
    struct repair *repair;
    struct collection *collection;
    const char *serial;
    struct device_setup known;
    struct connection *connection;
    bool is_pushed;
    Perfd__Status *status;
};

static void disconnect(struct visit *visit)
{
    connection_close(visit->connection);
    message_free(visit->status);
    visit->connection = NULL;
    visit->status = NULL;
}

static bool connect_for_status(struct visit *visit, struct error *error)
{
    disconnect(visit);
    if (!(visit->connection = device_connect(visit->serial, DEVICE_LOOK, 0, error)))
        return false;
    visit->is_pushed = !connection_cable(visit->connection)->to_service;
    connection_forget_cable(visit->connection);
    return (visit->status = request_status(visit->connection, error));
}

// A reboot ends `adb root`, and a daemon that shell starts cannot reach the sessions and schedules of root's.
static bool regain_root(struct visit *visit, struct error *error)
{
    bool restarts = false;
    if (!visit->repair->is_allowed || !visit->known.is_pushed || !visit->known.is_root ||
        visit->repair->root_requests >= MAX_ROOT_REQUESTS)
        return true;
    if (!adb_ask_for_root(visit->serial, &restarts, error))
        return false;
    visit->repair->root_requests += restarts;
    return !restarts ||
           FAIL(error, ERROR_UNREACHABLE, "adbd is restarting as root, which perfd ran as before");
}

static bool restart_daemon(struct visit *visit, struct error *error)
{
    const char *serial = visit->serial;
    if (!regain_root(visit, error))
        return false;
    if (pushed_start(serial, error)) {
        print_note("%s: perfd is running again", serial);
        return true;
    }
    if (!error_is(error, ERROR_NOT_FOUND))
        return false;
    if (!visit->repair->is_allowed || !visit->known.is_pushed)
        return FAIL(error, ERROR_UNREACHABLE, DEVICE_NO_DAEMON, serial, serial);
    json_t *outcome = pushed_install(serial, false, error);
    if (!outcome)
        return FAIL(error, error->code, "cannot install perfd again: %s", error->message);
    json_decref(outcome);
    print_note("%s: perfd was gone, and has been installed again", serial);
    return true;
}

static bool has_lost_root(const struct visit *visit)
{
    return visit->is_pushed && visit->known.is_pushed && visit->known.is_root && visit->status->uid != 0;
}

static bool reach(struct visit *visit, struct error *error)
{
    bool runs = connect_for_status(visit, error);
    // Restarting adbd would end the sessions of shell's daemon.
    if (runs && (!visit->repair->is_allowed || !has_lost_root(visit) || visit->status->active_sessions))
        return true;
    if (!runs && !error_is(error, ERROR_NOT_FOUND))
        return false;
    return restart_daemon(visit, error) && connect_for_status(visit, error);
}

static bool read_setup(const struct visit *visit, struct device_setup *setup, struct error *error)
{
    Perfd__Empty empty = PERFD__EMPTY__INIT;
    Perfd__Request request = REQUEST(LIST_SCHEDULES, .list_schedules = &empty);
    const Perfd__Reply *reply =
        connection_call(visit->connection, &request, PERFD__REPLY__BODY_SCHEDULES, error);
    if (!reply)
        return false;
    const Perfd__Status *status = visit->status;
    Perfd__Quota none = PERFD__QUOTA__INIT;
    device_setup_free(setup);
    *setup = (struct device_setup){
        .instance = xasprintf("%s %u", connection_welcome(visit->connection)->device->boot_id, status->pid),
        .is_pushed = visit->is_pushed,
        .is_root = status->uid == 0,
        .schedules = message_copy(&reply->schedules->base),
        .quota = message_copy(status->quota ? &status->quota->base : &none.base),
    };
    return true;
}

static bool is_blank(const struct device_setup *setup)
{
    return !setup->schedules->n_schedules && !perfd__quota__get_packed_size(setup->quota);
}

// Somebody who removes the schedules and the quota does so from the daemon that has them. A session that
// was made since the wipe is not yet collected.
static bool was_wiped(const struct visit *visit, const struct device_setup *found)
{
    const struct device_setup *known = &visit->known;
    const Perfd__Status *status = visit->status;
    return known->instance && !is_blank(known) && is_blank(found) &&
           status->sessions <= status->uncollected_sessions + status->active_sessions &&
           strcmp(known->instance, found->instance) != 0;
}

// What this daemon refuses, it would refuse at each try, so that is only told.
static bool restore_setting(const struct visit *visit, Perfd__Request *request, Perfd__Reply__BodyCase body,
                            const char *name, struct error *error)
{
    if (connection_call(visit->connection, request, body, error) || error_is(error, ERROR_KEY_CONFLICT))
        return true;
    if (error_is(error, ERROR_UNREACHABLE) || error_is(error, ERROR_IO) || error_is(error, ERROR_DISK_FULL))
        return false;
    print_note("%s: cannot put back %s: %s", visit->serial, name, error->message);
    return true;
}

static bool restore(struct visit *visit, struct error *error)
{
    struct device_setup *known = &visit->known;
    known->is_lost = true;
    Perfd__Request request = REQUEST(SET_QUOTA, .set_quota = known->quota);
    if (!collection_write_setup(visit->collection, visit->serial, known, error) ||
        !restore_setting(visit, &request, PERFD__REPLY__BODY_STATUS, "the quota", error))
        return false;

    Perfd__AddSchedule add = PERFD__ADD_SCHEDULE__INIT;
    request = REQUEST(ADD_SCHEDULE, .add_schedule = &add);
    for (size_t i = 0; i < known->schedules->n_schedules; i++) {
        Perfd__Schedule schedule = *known->schedules->schedules[i];
        schedule.count -= schedule.count ? schedule.runs : 0;
        add.schedule = &schedule;
        if (!schedule.finished &&
            !restore_setting(visit, &request, PERFD__REPLY__BODY_SCHEDULES, schedule.name, error))
            return false;
    }
    return true;
}

static bool keep_setup(struct visit *visit, struct error *error)
{
    struct device_setup found = {0};
    bool kept = read_setup(visit, &found, error), repairs = visit->repair->is_allowed;
    bool is_lost = kept && (visit->known.is_lost || was_wiped(visit, &found));
    // What it had is not forgotten while there is a chance to bring it back.
    bool waits = kept && ((is_lost && !repairs) ||
                          (has_lost_root(visit) && (!repairs || visit->status->active_sessions)));
    if (kept && !repairs && has_lost_root(visit))
        print_note("%s: perfd ran as root before, and those sessions are out of reach until 'adb root' and "
                   "'perfctl install'; --follow does that by itself",
                   visit->serial);
    if (is_lost && !waits) {
        kept = restore(visit, error) && connect_for_status(visit, error) && read_setup(visit, &found, error);
        if (kept)
            print_note("%s: its data was wiped; it has its quota and %zu schedule%s again", visit->serial,
                       found.schedules->n_schedules, plural(found.schedules->n_schedules));
    }
    kept = kept && (waits || collection_write_setup(visit->collection, visit->serial, &found, error));
    device_setup_free(&found);
    return kept;
}

struct connection *repair_connect(struct repair *repair, struct collection *collection, const char *serial,
                                  struct error *error)
{
    struct visit visit = {.repair = repair, .collection = collection, .serial = serial};
    struct connection *connection = NULL;
    if (collection_read_setup(collection, serial, &visit.known, error) && reach(&visit, error) &&
        keep_setup(&visit, error)) {
        connection = visit.connection;
        visit.connection = NULL;
        repair->root_requests = 0;
    }
    disconnect(&visit);
    device_setup_free(&visit.known);
    return connection;
}

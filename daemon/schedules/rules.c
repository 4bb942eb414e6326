#include "daemon/schedules/schedule_parts.h"

#include <ctype.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/session_reasons.h"
#include "daemon/platform/linux/power.h"
#include "daemon/platform/linux/thermal.h"
#include "daemon/spec/ring_spec.h"
#include "daemon/spec/spec.h"

#define MIN_INTERVAL_NS (100 * NS_PER_MS)
#define MAX_INTERVAL_NS (366 * 86400 * NS_PER_SECOND)
#define LATEST_UNIX_NS (UINT64_C(4) << 60) // in 2116

enum {
    MAX_NAME = 64,
    OWN_LABELS = 2,
};

static bool check_name(const char *name, struct error *error)
{
    bool valid = strlen(name) <= MAX_NAME && name[0] != '-';
    for (const char *letter = name; valid && *letter; letter++)
        valid = isalnum((unsigned char)*letter) || strchr("._-", *letter);
    return valid ||
           FAIL(
               error, ERROR_INVALID,
               "a schedule's name has up to %d letters, digits, dots, dashes and underscores, unlike '%.80s'",
               MAX_NAME, name);
}

static bool check_spec(Perfd__Spec *spec, struct error *error)
{
    if (!spec || spec->command[0])
        return FAIL(error, ERROR_INVALID, "a schedule needs a target, and not a command: perfd runs none");
    size_t room = OWN_LABELS + (spec->ring_ns ? RING_LABELS : 0);
    return spec_check_own_labels(spec, "schedule", (const char *[]){SCHEDULE_LABEL, RUN_LABEL}, room,
                                 error) &&
           spec_check(spec, error);
}

static bool check_times(const Perfd__Schedule *schedule, struct error *error)
{
    uint64_t every = schedule->every_ns;
    if (every && (every < MIN_INTERVAL_NS || every > MAX_INTERVAL_NS))
        return FAIL(error, ERROR_INVALID, "the time between runs must be from 100 ms to 366 days");
    if (schedule->jitter_ns >= (every ? every : MAX_INTERVAL_NS))
        return FAIL(error, ERROR_INVALID, "the jitter must be shorter than %s",
                    every ? "the time between runs" : "366 days");
    if (schedule->at_unix_ns > LATEST_UNIX_NS)
        return FAIL(error, ERROR_INVALID, "the first run is later than perfd can count");
    if (schedule->at_unix_ns && !every && schedule->count > 1)
        return FAIL(error, ERROR_INVALID, "several runs need a time between them");
    return true;
}

static bool check_trigger(const Perfd__Schedule *schedule, bool started_by_init, struct error *error)
{
    if ((schedule->at_unix_ns || schedule->every_ns) + (schedule->on_boot != 0) +
            (schedule->on_app_start != 0) !=
        1)
        return FAIL(error, ERROR_INVALID,
                    "a schedule runs at set times, or on boot, or when an app starts: name one of them");
    if (schedule->on_boot && !started_by_init)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "a run on boot needs a perfd that init or systemd starts, and this one would not be "
                    "there after a reboot");
    if (schedule->on_boot && (schedule->spec->n_pids || schedule->spec->n_tids))
        return FAIL(error, ERROR_INVALID,
                    "a pid means another process after a boot; name the process instead");
    const Perfd__Spec *spec = schedule->spec;
    if (schedule->on_app_start && !spec->app[0] && !spec->process[0])
        return FAIL(error, ERROR_INVALID,
                    "a run when an app starts needs an app or a process name as its target");
    if (schedule->on_app_start && (spec->launch || schedule->jitter_ns))
        return FAIL(error, ERROR_INVALID, "a run when an app starts can have no %s",
                    spec->launch ? "launch of its own" : "jitter");
    return true;
}

bool rules_check_conditions(const Perfd__Schedule *schedule, struct error *error)
{
    bool charging = true;
    if (schedule->if_charging && !power_is_external(&charging))
        return FAIL(error, ERROR_UNSUPPORTED,
                    "perfd cannot tell whether this device is charging: it can read no power supply");
    struct temperature hottest = {0};
    if (schedule->max_millicelsius && !thermal_read_device(&hottest))
        return FAIL(error, ERROR_UNSUPPORTED,
                    "perfd cannot tell how hot this device is: it can read no thermal zone or battery");
    if (!charging)
        return FAIL(error, REASON_NOT_CHARGING, "the device was not charging");
    return hottest.millicelsius <= schedule->max_millicelsius ||
           FAIL(error, REASON_TOO_HOT, "%s was at %.1f C, over the limit of %.1f C", hottest.sensor,
                hottest.millicelsius / 1e3, schedule->max_millicelsius / 1e3);
}

bool rules_check_schedule(Perfd__Schedule *schedule, bool started_by_init, struct error *error)
{
    if (schedule->base.n_unknown_fields)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "the request has an option (field %u of Schedule) that this perfd lacks; upgrade perfd",
                    schedule->base.unknown_fields[0].tag);
    // A condition that can never be read would skip every run.
    return check_name(schedule->name, error) && check_spec(schedule->spec, error) &&
           check_times(schedule, error) && check_trigger(schedule, started_by_init, error) &&
           (rules_check_conditions(schedule, error) || !error_is(error, ERROR_UNSUPPORTED));
}

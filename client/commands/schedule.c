// perfctl schedule add, list and rm: sessions that the daemon starts by itself.
#include <string.h>

#include "client/device/spec_flags.h"
#include "client/device/transport/locate.h"
#include "client/text/message_json.h"
#include "client/text/moments.h"
#include "client/text/print.h"
#include "client/text/spec_text.h"
#include "client/text/units.h"
#include "common/base/message.h"
#include "common/base/text.h"

#define ROW "%-16s  %9s  %-19s  %s"

static const struct flag schedule_flags[] = {
    {"name", 0, "NAME", "call it this; adding the same schedule again then changes nothing"},
    {"replace", 0, NULL, "replace the schedule of that name, if its settings differ"},
    {"at", 0, "TIME", "the first run: '2026-01-31 02:00', 02:00, or 10m from now"},
    {"every", 0, "TIME", "the time between runs; without --at, the first is now"},
    {"on-boot", 0, NULL, "run after each boot, from the next"},
    {"on-app-start", 0, NULL, "run whenever the target app or process starts"},
    {"count", 0, "N", "this many runs, skipped and missed ones included (default: no end)"},
    {"jitter", 0, "TIME", "put each run off by a random time below this"},
    {"if-charging", 0, NULL, "skip a run unless the device has external power"},
    {"max-temperature", 0, "CELSIUS", "skip a run if the device is hotter"},
    {0},
};

static bool read_temperature(const struct invocation *invocation, Perfd__Schedule *schedule,
                             struct error *error)
{
    const char *text = flag_value(invocation, "max-temperature");
    char *unit = NULL;
    double celsius = text ? strtod(text, &unit) : 0;
    if (text && !(celsius >= 1 && celsius <= 150 && (!*unit || strcasecmp(unit, "C") == 0)))
        return FAIL(error, ERROR_USAGE, "--max-temperature takes degrees Celsius from 1 to 150, not '%s'",
                    text);
    schedule->max_millicelsius = celsius * 1000;
    return true;
}

static bool read_schedule(const struct invocation *invocation, Perfd__Schedule *schedule, struct error *error)
{
    const char *name = flag_given(invocation, "name") ? flag_value(invocation, "name")
                                                      : flag_value(invocation, "request-key");
    schedule->name = (char *)(name ? name : "");
    schedule->on_boot = flag_given(invocation, "on-boot");
    schedule->on_app_start = flag_given(invocation, "on-app-start");
    schedule->if_charging = flag_given(invocation, "if-charging");
    if (!flag_moment(invocation, "at", TIME_FUTURE, &schedule->at_unix_ns, error) ||
        !flag_duration(invocation, "every", &schedule->every_ns, error) ||
        !flag_duration(invocation, "jitter", &schedule->jitter_ns, error) ||
        !flag_number(invocation, "count", 1, INT32_MAX, &schedule->count, error) ||
        !read_temperature(invocation, schedule, error))
        return false;
    if (flag_given(invocation, "every") && !schedule->every_ns)
        return FAIL(error, ERROR_USAGE, "--every must be more than 0");
    if ((schedule->at_unix_ns || schedule->every_ns) + schedule->on_boot + schedule->on_app_start != 1)
        return FAIL(error, ERROR_USAGE,
                    "say when, in one way: --at TIME, --every TIME or both; --on-boot; or --on-app-start");
    return (schedule->spec = spec_from_flags(invocation, NULL, true, error));
}

// The caller frees it.
static char *describe(const Perfd__Schedule *schedule)
{
    char *text = spec_describe_target(schedule->spec);
    if (schedule->every_ns)
        text_append(&text, ", every %s", format_period(schedule->every_ns).text);
    else
        text_append(&text, ", %s",
                    schedule->on_boot        ? "on boot"
                    : schedule->on_app_start ? "when it starts"
                                             : "once");
    if (schedule->spec && schedule->spec->duration_ns)
        text_append(&text, ", for %s", format_period(schedule->spec->duration_ns).text);
    if (schedule->spec && schedule->spec->ring_ns)
        text_append(&text, ", in a ring of %s", format_period(schedule->spec->ring_ns).text);
    if (schedule->jitter_ns)
        text_append(&text, ", up to %s late", format_period(schedule->jitter_ns).text);
    if (schedule->if_charging)
        text_append(&text, ", if charging");
    if (schedule->max_millicelsius)
        text_append(&text, ", up to %g C", schedule->max_millicelsius / 1e3);
    return text;
}

static void print_row(const Perfd__Schedule *schedule)
{
    char *what = describe(schedule);
    char *runs = xasprintf("%s%s%s", format_count(schedule->runs).text, schedule->count ? " of " : "",
                           schedule->count ? format_count(schedule->count).text : "");
    print_line(stdout, ROW, schedule->name, runs,
               schedule->finished       ? "finished"
               : schedule->next_unix_ns ? format_time(schedule->next_unix_ns).text
                                        : "-",
               what);
    free(what);
    free(runs);
}

static void print_all(const Perfd__ScheduleList *list, bool json)
{
    json_t *schedules = json ? json_array() : NULL;
    if (!json)
        print_line(stdout, ROW, "NAME", "RUNS", "NEXT", "WHAT");
    for (size_t i = 0; i < list->n_schedules; i++)
        if (json)
            json_array_append_new(schedules, message_json(&list->schedules[i]->base));
        else
            print_row(list->schedules[i]);
    if (json)
        print_json(schedules);
}

static void print_added(const Perfd__Schedule *schedule, bool changed)
{
    print_line(stdout, "%s", schedule->name);
    if (!changed)
        print_note("this schedule exists already");
    else if (schedule->at_unix_ns)
        print_note("its first run is at %s", format_time(schedule->next_unix_ns).text);
    const Perfd__Spec *spec = schedule->spec;
    if (changed && schedule->every_ns && spec &&
        (spec->duration_ns ? spec->duration_ns >= schedule->every_ns : !spec->drive[0]))
        print_note("a run that is due before the last has ended is skipped; give a --duration that is "
                   "shorter than --every");
}

static bool send_request(const struct invocation *invocation, Perfd__Request *request, struct error *error)
{
    struct connection *connection = locate_daemon(invocation, error);
    const Perfd__Reply *reply =
        connection ? connection_call(connection, request, PERFD__REPLY__BODY_SCHEDULES, error) : NULL;
    const Perfd__ScheduleList *list = reply ? reply->schedules : NULL;
    bool answered = list;
    if (list && request->body_case == PERFD__REQUEST__BODY_LIST_SCHEDULES) {
        print_all(list, invocation->json);
    } else if (list && list->n_schedules && invocation->json) {
        json_t *document = message_json(&list->schedules[0]->base);
        json_object_set_new(document, "id", json_text(list->schedules[0]->name));
        json_object_set_new(document, "changed", json_boolean(list->changed));
        print_json(document);
    } else if (list && list->n_schedules && request->body_case == PERFD__REQUEST__BODY_ADD_SCHEDULE) {
        print_added(list->schedules[0], list->changed);
    }
    connection_close(connection);
    return answered;
}

static bool add_schedule(const struct invocation *invocation, struct error *error)
{
    Perfd__Schedule schedule = PERFD__SCHEDULE__INIT;
    Perfd__AddSchedule add = PERFD__ADD_SCHEDULE__INIT;
    add.schedule = &schedule;
    add.replace = flag_given(invocation, "replace");
    Perfd__Request request = REQUEST(ADD_SCHEDULE, .add_schedule = &add);
    bool added = read_schedule(invocation, &schedule, error) && send_request(invocation, &request, error);
    message_free(schedule.spec);
    return added;
}

static bool run_schedule(struct invocation *invocation, struct error *error)
{
    const char *verb = invocation->operands.items[0];
    size_t count = invocation->operands.count;
    Perfd__Empty empty = PERFD__EMPTY__INIT;
    Perfd__ScheduleRef reference = PERFD__SCHEDULE_REF__INIT;
    reference.name = count == 2 ? invocation->operands.items[1] : NULL;
    if (count == 1 && strcmp(verb, "add") == 0)
        return add_schedule(invocation, error);
    if (count == 1 && strcmp(verb, "list") == 0)
        return send_request(invocation, &REQUEST(LIST_SCHEDULES, .list_schedules = &empty), error);
    if (count == 2 && strcmp(verb, "rm") == 0)
        return send_request(invocation, &REQUEST(REMOVE_SCHEDULE, .remove_schedule = &reference), error);
    return FAIL(error, ERROR_USAGE,
                count > 1 && strcmp(verb, "add") == 0
                    ? "a schedule needs a target, and not a command: perfd runs none"
                    : "say 'perfctl schedule add', 'perfctl schedule list' or 'perfctl schedule rm NAME'");
}

const struct command schedule_command = {
    .name = "schedule",
    .operands = "add | list | rm NAME",
    .summary = "Have the daemon start sessions by itself",
    .details =
        "'add' prints the schedule's name. Each run is a session with the labels schedule=NAME and run=N;\n"
        "one that was missed or skipped is a failed session, with its reason.",
    .example =
        "perfctl schedule add --name nightly --at 02:00 --every 1d --app com.example --launch --duration 30",
    .flags = {schedule_flags, target_flags, control_flags, recording_flags},
    .max_operands = SIZE_MAX,
    .fleet = FLEET_QUICK,
    .run = run_schedule,
};

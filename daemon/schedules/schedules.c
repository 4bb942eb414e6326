#include "daemon/schedules/schedules.h"

#include <inttypes.h>
#include <string.h>
#include <sys/random.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/message.h"
#include "daemon/platform/device.h"
#include "daemon/schedules/schedule_parts.h"

enum {
    MAX_SCHEDULES = 256
};

struct timer {
    int fd;
    struct event *event;
};

struct schedules {
    struct sessions *sessions;
    bool started_by_init, shutting_down;
    runner_list runners; // by name
    struct start_watch starts;
    // libevent's own timers stop during suspend, and do not hear of the wall clock being set.
    struct timer due, clock_set;
};

static struct moment moment_now(void)
{
    return (struct moment){device_boot_id(), clock_ns(CLOCK_BOOTTIME), unix_ns()};
}

// INT64_MAX disarms it.
static void arm(struct timer timer, int64_t ns, int flags)
{
    ns = ns == INT64_MAX ? 0 : MAX(ns, 1);
    struct itimerspec time = {.it_value = {MIN(ns / (int64_t)NS_PER_SECOND, INT32_MAX), ns % NS_PER_SECOND}};
    timerfd_settime(timer.fd, TFD_TIMER_ABSTIME | flags, &time, NULL);
}

static void act(evutil_socket_t fd, short events, void *context)
{
    (void)events;
    struct schedules *schedules = context;
    uint64_t expirations;
    (void)!read(fd, &expirations, sizeof expirations);
    if (schedules->shutting_down)
        return;
    arm(schedules->clock_set, schedules_active_count(schedules) ? INT64_MAX - 1 : INT64_MAX,
        TFD_TIMER_CANCEL_ON_SET);

    bool watches_apps = false;
    VEC_EACH (runner, &schedules->runners)
        watches_apps |= runner_waits_for_app(runner);
    if (watches_apps)
        start_watch_look(&schedules->starts);
    else
        start_watch_reset(&schedules->starts);

    int64_t next_ns = INT64_MAX;
    VEC_EACH (runner, &schedules->runners) {
        struct moment now = moment_now();
        int64_t wake_ns = runner_act(runner, &now, &schedules->starts);
        next_ns = MIN(next_ns, wake_ns);
    }
    arm(schedules->due, next_ns, 0);
}

static void act_soon(struct schedules *schedules)
{
    event_active(schedules->due.event, EV_READ, 0);
}

static void on_session_changed(void *context, const Perfd__Session *session, const struct error *failure)
{
    struct schedules *schedules = context;
    VEC_EACH (runner, &schedules->runners)
        if (runner_notice(runner, session, failure))
            act_soon(schedules);
}

static bool open_timer(struct schedules *schedules, struct event_base *loop, clockid_t clock,
                       struct timer *timer, struct error *error)
{
    if ((timer->fd = timerfd_create(clock, TFD_NONBLOCK | TFD_CLOEXEC)) < 0)
        return FAIL_ERRNO(error, "cannot make a timer");
    timer->event = event_new(loop, timer->fd, EV_READ | EV_PERSIST, act, schedules);
    event_add(timer->event, NULL);
    return true;
}

static void close_timer(struct timer *timer)
{
    if (!timer->event)
        return;
    event_free(timer->event);
    io_close(&timer->fd);
}

static int compare_names(const void *left, const void *right)
{
    const struct runner *a = left, *b = right;
    return strcmp(a->schedule->name, b->schedule->name);
}

struct schedules *schedules_open(struct event_base *loop, struct sessions *sessions, bool started_by_init,
                                 struct error *error)
{
    struct schedules *schedules =
        NEW_WITH(struct schedules, .sessions = sessions, .started_by_init = started_by_init);
    bool read = store_read_schedules(sessions, &schedules->runners, error);
    VEC_SORT(&schedules->runners, compare_names);
    if (!read || !open_timer(schedules, loop, CLOCK_BOOTTIME, &schedules->due, error) ||
        !open_timer(schedules, loop, CLOCK_REALTIME, &schedules->clock_set, error)) {
        schedules_close(schedules);
        return NULL;
    }
    sessions_observe(sessions, on_session_changed, schedules);
    act_soon(schedules);
    return schedules;
}

void schedules_close(struct schedules *schedules)
{
    if (!schedules)
        return;
    close_timer(&schedules->due);
    close_timer(&schedules->clock_set);
    VEC_EACH (runner, &schedules->runners)
        runner_free(runner);
    VEC_FREE(&schedules->runners);
    start_watch_reset(&schedules->starts);
    free(schedules);
}

static Perfd__ScheduleList *describe(const struct runner *runners, size_t count, bool changed)
{
    Perfd__ScheduleList *list = NEW(Perfd__ScheduleList);
    perfd__schedule_list__init(list);
    list->changed = changed;
    list->schedules = xcalloc(count + 1, sizeof *list->schedules);
    for (const struct runner *runner = runners; list->n_schedules < count; runner++) {
        Perfd__Schedule *schedule = list->schedules[list->n_schedules++] =
            message_copy(&runner->schedule->base);
        schedule->runs = runner->progress->runs;
        schedule->finished = timing_is_finished(schedule, runner->progress);
        schedule->next_unix_ns = timing_next_unix_ns(schedule, runner->progress);
    }
    return list;
}

static struct runner *find(const struct schedules *schedules, const char *name)
{
    VEC_EACH (runner, &schedules->runners)
        if (strcmp(runner->schedule->name, name) == 0)
            return runner;
    return NULL;
}

// "Every day at 02:00" is the same schedule whichever day it names.
static ProtobufCBinaryData settings_of(const Perfd__Schedule *schedule)
{
    Perfd__Schedule settings = *schedule;
    if (settings.at_unix_ns && settings.every_ns)
        settings.at_unix_ns = settings.at_unix_ns % settings.every_ns + 1;
    return message_pack(&settings.base);
}

static bool have_same_settings(const Perfd__Schedule *one, const Perfd__Schedule *other)
{
    ProtobufCBinaryData a = settings_of(one), b = settings_of(other);
    bool same = a.len == b.len && memcmp(a.data, b.data, a.len) == 0;
    free(a.data);
    free(b.data);
    return same;
}

static bool check_room(const struct schedules *schedules, const Perfd__AddSchedule *request,
                       const struct runner *old, struct error *error)
{
    const Perfd__Schedule *schedule = request->schedule;
    if (old && !request->replace)
        return FAIL(error, ERROR_KEY_CONFLICT,
                    "the schedule %s exists with other settings; replace or remove it", schedule->name);
    if (!old && schedules->runners.count == MAX_SCHEDULES)
        return FAIL(error, ERROR_LIMIT, "there are %d schedules, which is the limit; remove one first",
                    MAX_SCHEDULES);
    uint64_t now = unix_ns();
    return !schedule->at_unix_ns || schedule->every_ns || schedule->at_unix_ns + NS_PER_SECOND > now ||
           FAIL(error, ERROR_INVALID, "that time passed %" PRIu64 " s ago, by the clock of perfd's device",
                (now - schedule->at_unix_ns) / NS_PER_SECOND);
}

static bool begin_runner(struct runner *runner, const Perfd__Schedule *schedule, struct error *error)
{
    Perfd__ScheduleProgress progress = PERFD__SCHEDULE_PROGRESS__INIT;
    if (getrandom(&progress.seed, sizeof progress.seed, 0) != sizeof progress.seed)
        return FAIL_ERRNO(error, "cannot make a schedule's id");
    runner->schedule = message_copy(&schedule->base);
    runner->progress = message_copy(&progress.base);
    if (!schedule->name[0])
        runner->schedule->name = xasprintf("s%010" PRIx64, progress.seed >> 24);
    struct moment now = moment_now();
    timing_begin(schedule, runner->progress, &now);
    return true;
}

Perfd__ScheduleList *schedules_add(struct schedules *schedules, const Perfd__AddSchedule *request,
                                   struct error *error)
{
    Perfd__Schedule *schedule = request->schedule;
    if (!schedule) {
        error_set(error, ERROR_INVALID, "the request has no schedule");
        return NULL;
    }
    schedule->runs = schedule->next_unix_ns = schedule->finished = 0;
    if (!rules_check_schedule(schedule, schedules->started_by_init, error))
        return NULL;
    struct runner *old = find(schedules, schedule->name), added = {.sessions = schedules->sessions};
    if (old && have_same_settings(old->schedule, schedule))
        return describe(old, 1, false);
    if (!check_room(schedules, request, old, error) || !begin_runner(&added, schedule, error) ||
        !store_save_schedule(&added, error)) {
        runner_free(&added);
        return NULL;
    }

    if (old) {
        // Its first run must not overlap the last of the one that it replaces.
        added.last_session = old->last_session;
        old->last_session = NULL;
        runner_free(old);
        *old = added;
    } else {
        VEC_PUSH(&schedules->runners, added);
        VEC_SORT(&schedules->runners, compare_names);
    }
    act_soon(schedules);
    return describe(&added, 1, true);
}

Perfd__ScheduleList *schedules_list(const struct schedules *schedules)
{
    return describe(schedules->runners.items, schedules->runners.count, false);
}

Perfd__ScheduleList *schedules_remove(struct schedules *schedules, const char *name, struct error *error)
{
    struct runner *runner = find(schedules, name);
    if (!runner)
        error_set(error, ERROR_NOT_FOUND, "there is no schedule %s", name);
    if (!runner || !store_remove_schedule(sessions_catalog(schedules->sessions), name, error))
        return NULL;
    Perfd__ScheduleList *removed = describe(runner, 1, true);
    runner_free(runner);
    *runner = schedules->runners.items[--schedules->runners.count];
    VEC_SORT(&schedules->runners, compare_names);
    act_soon(schedules);
    return removed;
}

size_t schedules_active_count(const struct schedules *schedules)
{
    size_t count = 0;
    VEC_EACH (runner, &schedules->runners)
        count += !timing_is_finished(runner->schedule, runner->progress);
    return count;
}

void schedules_shut_down(struct schedules *schedules)
{
    schedules->shutting_down = true;
}

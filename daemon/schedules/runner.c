#include "daemon/schedules/schedule_parts.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/labels.h"
#include "common/base/message.h"
#include "common/base/session_reasons.h"
#include "common/base/session_state.h"
#include "daemon/platform/linux/log.h"

#define LOOK_FOR_APP_NS ((int64_t)(200 * NS_PER_MS))
// A start that is older than this came while perfd was not running.
#define FRESH_START_NS ((int64_t)(10 * NS_PER_SECOND))
#define RETRY_NS ((int64_t)(5 * NS_PER_SECOND))

enum {
    // After a long absence, all but the last so many missed runs share one session.
    MAX_LISTED_MISSES = 100
};

struct run_key {
    char text[64];
};

static struct run_key key_of_next_run(const struct runner *runner)
{
    struct run_key key;
    snprintf(key.text, sizeof key.text, "schedule/%016" PRIx64 "/%" PRIu64, runner->progress->seed,
             runner->progress->runs + 1);
    return key;
}

// For message_free.
static Perfd__Spec *spec_of_next_run(const struct runner *runner)
{
    char number[24];
    snprintf(number, sizeof number, "%" PRIu64, runner->progress->runs + 1);
    Perfd__Spec *spec = message_copy(&runner->schedule->spec->base);
    spec_set_label(spec, SCHEDULE_LABEL, runner->schedule->name);
    spec_set_label(spec, RUN_LABEL, number);
    return spec;
}

static void advance(struct runner *runner, uint64_t runs)
{
    timing_advance(runner->schedule, runner->progress, runs);
    runner->unsaved = true;
}

// A session for several runs has the key of only the first, so their number must be on disk before it is.
static bool save_merged_runs(const struct runner *runner, uint64_t runs, struct error *error)
{
    Perfd__ScheduleProgress *progress = runner->progress;
    uint64_t before = progress->merged_runs;
    progress->merged_runs = runs;
    if (store_save_schedule(runner, error))
        return true;
    // Either may be on disk now, so the next try must not find it 0 and save nothing.
    progress->merged_runs = MAX(before, runs);
    return false;
}

// One session for `runs` runs that did not happen. It is dated when the first was due.
static bool record_unrun(struct runner *runner, uint64_t runs, const struct error *cause, int64_t due_unix_ns,
                         struct error *error)
{
    Perfd__Spec *spec = spec_of_next_run(runner);
    bool recorded = sessions_add_unrun(runner->sessions, spec, key_of_next_run(runner).text, cause,
                                       MAX(due_unix_ns, 0), error);
    message_free(spec);
    if (recorded)
        advance(runner, runs);
    return recorded;
}

static bool record_miss(struct runner *runner, uint64_t missed, struct error *error)
{
    const Perfd__ScheduleProgress *progress = runner->progress;
    uint64_t runs = missed > MAX_LISTED_MISSES ? missed - MAX_LISTED_MISSES + 1 : 1;
    struct error cause;
    if (runs == 1)
        error_set(&cause, REASON_MISSED,
                  "at its time the device was off or asleep, or perfd was not running");
    else
        error_set(&cause, REASON_MISSED,
                  "at the times of runs %" PRIu64 " to %" PRIu64
                  " the device was off or asleep, or perfd was not running",
                  progress->runs + 1, progress->runs + runs);
    return (runs == 1 || save_merged_runs(runner, runs, error)) &&
           record_unrun(runner, runs, &cause, progress->due_unix_ns, error);
}

static bool check_no_overlap(const struct runner *runner, struct error *cause)
{
    Perfd__Session *last =
        runner->last_session ? sessions_find(runner->sessions, runner->last_session, cause) : NULL;
    bool clear = !last || state_is_final(last->state);
    message_free(last);
    return clear ||
           FAIL(cause, REASON_OVERLAP, "the run before it, session %s, had not ended", runner->last_session);
}

static bool check_same_boot(const struct runner *runner, struct error *cause)
{
    const Perfd__Spec *spec = runner->schedule->spec;
    return !runner->progress->has_rebooted || !(spec->n_pids || spec->n_tids) ||
           FAIL(cause, ERROR_NOT_FOUND,
                "the device has booted since the schedule was added, so its pid means another process; "
                "name the process instead");
}

static bool start_run(struct runner *runner, const struct moment *now, struct error *error)
{
    struct error cause;
    Perfd__Spec *spec = spec_of_next_run(runner);
    Perfd__Session *session =
        check_same_boot(runner, &cause) && check_no_overlap(runner, &cause) &&
                rules_check_conditions(runner->schedule, &cause)
            ? sessions_start(runner->sessions, spec, key_of_next_run(runner).text, &cause)
            : NULL;
    message_free(spec);
    if (!session)
        return record_unrun(runner, 1, &cause, now->unix_ns, error);
    free(runner->last_session);
    runner->last_session = xstrdup(session->id);
    runner->starting = true;
    message_free(session);
    return true;
}

// Counts the runs that are in the catalogue: one that has just started, or those that a crash kept from being
// counted.
static bool count_recorded_runs(struct runner *runner, struct error *error)
{
    const Perfd__ScheduleProgress *progress = runner->progress;
    for (bool used;
         catalog_has_key(sessions_catalog(runner->sessions), key_of_next_run(runner).text, &used, error);
         advance(runner, MAX(progress->merged_runs, 1)))
        if (!used)
            return !progress->merged_runs || save_merged_runs(runner, 0, error);
    return false;
}

static bool act_on_app_start(struct runner *runner, const struct moment *now,
                             const struct start_watch *starts, struct error *error)
{
    Perfd__ScheduleProgress *progress = runner->progress;
    int64_t started_ns = start_watch_find(starts, runner->schedule->spec);
    int64_t last_ns = progress->due_boot_ns;
    // An app's process can be forked in advance, and so be older than the last although its start is new.
    bool is_new = started_ns > last_ns || (runner->has_looked && runner->schedule->spec->app[0]);
    if (!started_ns || started_ns == last_ns || (!is_new && runner->has_looked))
        return true;
    progress->due_boot_ns = started_ns;
    progress->due_unix_ns = started_ns - now->boot_ns + now->unix_ns;
    // Saved first: a crash must not make one start two runs.
    if (!store_save_schedule(runner, error))
        return false;
    bool missed = !runner->has_looked && now->boot_ns - started_ns > FRESH_START_NS;
    return !is_new || (missed ? record_miss(runner, 1, error) : start_run(runner, now, error));
}

static bool act(struct runner *runner, const struct moment *now, const struct start_watch *starts,
                struct error *error)
{
    const Perfd__Schedule *schedule = runner->schedule;
    Perfd__ScheduleProgress *progress = runner->progress;
    if (runner->start_failure.code[0] &&
        !record_unrun(runner, 1, &runner->start_failure, now->unix_ns, error))
        return false;
    runner->start_failure.code[0] = '\0';
    if (!count_recorded_runs(runner, error))
        return false;
    runner->unsaved |= timing_adjust(schedule, progress, now);
    if (runner_waits_for_app(runner))
        return act_on_app_start(runner, now, starts, error);

    for (uint64_t missed; (missed = timing_missed(schedule, progress, now));)
        if (!record_miss(runner, missed, error))
            return false;
    return timing_next_start(schedule, progress) > now->boot_ns || start_run(runner, now, error);
}

int64_t runner_act(struct runner *runner, const struct moment *now, const struct start_watch *starts)
{
    if (runner->starting)
        return INT64_MAX;
    struct error error;
    if (!act(runner, now, starts, &error) || (runner->unsaved && !store_save_schedule(runner, &error))) {
        log_error("schedule %s: %s", runner->schedule->name, error.message);
        return now->boot_ns + RETRY_NS;
    }
    runner->unsaved = false;
    runner->has_looked = true;
    return runner->starting               ? INT64_MAX
           : runner_waits_for_app(runner) ? now->boot_ns + LOOK_FOR_APP_NS
                                          : timing_next_start(runner->schedule, runner->progress);
}

bool runner_notice(struct runner *runner, const Perfd__Session *session, const struct error *failure)
{
    if (!runner->starting || strcmp(session->id, runner->last_session) != 0)
        return false;
    runner->starting = false;
    if (failure)
        runner->start_failure = *failure;
    return true;
}

bool runner_waits_for_app(const struct runner *runner)
{
    return runner->schedule->on_app_start && !timing_is_finished(runner->schedule, runner->progress);
}

void runner_free(struct runner *runner)
{
    message_free(runner->schedule);
    message_free(runner->progress);
    free(runner->last_session);
}

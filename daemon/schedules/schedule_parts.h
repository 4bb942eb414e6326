// The inside of the schedules: their rules, their runners, and their rows in the catalogue.
#pragma once

#include "common/base/map.h"
#include "daemon/platform/linux/proc.h"
#include "daemon/schedules/timing.h"
#include "daemon/sessions/sessions.h"

#define SCHEDULE_LABEL "schedule"
#define RUN_LABEL "run"

// `started_by_init` is whether perfd will come back by itself after a reboot.
bool rules_check_schedule(Perfd__Schedule *schedule, bool started_by_init, struct error *error);

// Whether the device is fit for a run now. The error's code is the reason of a skipped run.
bool rules_check_conditions(const Perfd__Schedule *schedule, struct error *error);

// Notices that an app or a program has started, by looking through /proc. A zeroed one is ready for use.
struct start_watch {
    struct map settled; // the pids that have kept their name for long enough not to be looked at again
    pid_list unsettled;
};

// Call it once before each round of start_watch_find.
void start_watch_look(struct start_watch *watch);

// When the newest main process of the Spec's app, or process of its name, started, on the boot clock; 0 for
// none.
int64_t start_watch_find(const struct start_watch *watch, const Perfd__Spec *spec);

// The next look is at every process.
void start_watch_reset(struct start_watch *watch);

// Turns one schedule's runs into sessions, each exactly once. A run's request key goes into the catalogue
// with its session, so after a crash the key tells whether the run happened.
struct runner {
    struct sessions *sessions;
    Perfd__Schedule *schedule;
    Perfd__ScheduleProgress *progress;
    char *last_session;         // the id of its latest run that was started, or NULL
    bool starting;              // that one is not in the catalogue yet
    struct error start_failure; // why it never will be; its code is empty otherwise
    bool unsaved, has_looked;
};

// Does what is due. `starts` has just been looked through, if the schedule waits for an app. Returns when to
// be called again, on the boot clock, or INT64_MAX.
int64_t runner_act(struct runner *runner, const struct moment *now, const struct start_watch *starts);

// As a session_observer. Returns whether runner_act has something to do.
bool runner_notice(struct runner *runner, const Perfd__Session *session, const struct error *failure);

bool runner_waits_for_app(const struct runner *runner);

void runner_free(struct runner *runner);

typedef VEC(struct runner) runner_list;

// Appends a runner for each schedule in the catalogue that it has read, also if it then fails.
bool store_read_schedules(struct sessions *sessions, runner_list *runners, struct error *error);

// Each change is on disk when its function returns. Saving replaces a schedule of the same name.
bool store_save_schedule(const struct runner *runner, struct error *error);
bool store_remove_schedule(struct catalog *catalog, const char *name, struct error *error);

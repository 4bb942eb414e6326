// Turns one schedule's runs into sessions, each exactly once. A run's request key goes into the catalogue
// with its session, so after a crash the key tells whether the run happened.
#pragma once

#include "daemon/schedules/starts.h"
#include "daemon/schedules/store.h"
#include "daemon/schedules/timing.h"
#include "daemon/sessions/sessions.h"

struct runner {
    struct sessions *sessions;
    struct stored_schedule stored;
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

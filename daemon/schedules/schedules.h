// All schedules, and the timer that runs them. With none due, nothing wakes the daemon.
#pragma once

#include "daemon/sessions/sessions.h"

struct schedules;

// Begins to run those in the catalogue. `started_by_init` is whether perfd comes back by itself after a
// reboot.
struct schedules *schedules_open(struct event_base *loop, struct sessions *sessions, bool started_by_init,
                                 struct error *error);

// Accepts NULL.
void schedules_close(struct schedules *schedules);

// These return the schedules concerned, for message_free.
Perfd__ScheduleList *schedules_add(struct schedules *schedules, const Perfd__AddSchedule *request,
                                   struct error *error);
Perfd__ScheduleList *schedules_list(const struct schedules *schedules);
// A run that has begun goes on.
Perfd__ScheduleList *schedules_remove(struct schedules *schedules, const char *name, struct error *error);

// Those that have runs to come.
size_t schedules_active_count(const struct schedules *schedules);

// No further run starts, or is counted as missed, until the next daemon.
void schedules_shut_down(struct schedules *schedules);

// The schedules in the catalogue. Each change is on disk when its function returns.
#pragma once

#include "common/base/vec.h"
#include "daemon/schedules/progress.pb-c.h"
#include "daemon/sessions/store/catalog.h"

// Both are for message_free.
struct stored_schedule {
    Perfd__Schedule *schedule;
    Perfd__ScheduleProgress *progress;
};

typedef VEC(struct stored_schedule) stored_schedule_list;

// Appends what it has read, also if it then fails.
bool store_read_schedules(struct catalog *catalog, stored_schedule_list *all, struct error *error);

// Adds it, or replaces the one of its name.
bool store_save_schedule(struct catalog *catalog, struct stored_schedule stored, struct error *error);

bool store_remove_schedule(struct catalog *catalog, const char *name, struct error *error);

// What a schedule may ask for, and whether the device is fit for a run now.
#pragma once

#include "common/base/error.h"
#include "proto/perfd.pb-c.h"

#define SCHEDULE_LABEL "schedule"
#define RUN_LABEL "run"

// `started_by_init` is whether perfd will come back by itself after a reboot.
bool rules_check_schedule(Perfd__Schedule *schedule, bool started_by_init, struct error *error);

// The error's code is the reason of a skipped run.
bool rules_check_conditions(const Perfd__Schedule *schedule, struct error *error);

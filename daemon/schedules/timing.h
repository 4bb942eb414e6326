// When a schedule's runs are due. Time between runs is counted on the boot clock, which nobody can set and
// which goes on through suspend. The wall clock only gives a first run its time, later ones their phase, and
// the length of a reboot. So setting it neither loses nor repeats a run.
#pragma once

#include <stdbool.h>

#include "daemon/schedules/progress.pb-c.h"
#include "proto/perfd.pb-c.h"

struct moment {
    const char *boot_id;
    int64_t boot_ns, unix_ns;
};

// Sets up the progress of a schedule that is added now.
void timing_begin(const Perfd__Schedule *schedule, Perfd__ScheduleProgress *progress,
                  const struct moment *now);

// Takes account of a reboot, and of a clock that has been set. Returns whether the progress should be saved.
bool timing_adjust(const Perfd__Schedule *schedule, Perfd__ScheduleProgress *progress,
                   const struct moment *now);

bool timing_is_finished(const Perfd__Schedule *schedule, const Perfd__ScheduleProgress *progress);

// When the next run starts, on the boot clock and with its jitter. INT64_MAX if no clock will tell.
int64_t timing_next_start(const Perfd__Schedule *schedule, const Perfd__ScheduleProgress *progress);

// The same on the wall clock, or 0.
int64_t timing_next_unix_ns(const Perfd__Schedule *schedule, const Perfd__ScheduleProgress *progress);

// How many runs, from the next one on, are too late to start now.
uint64_t timing_missed(const Perfd__Schedule *schedule, const Perfd__ScheduleProgress *progress,
                       const struct moment *now);

// That many runs are now in the catalogue.
void timing_advance(const Perfd__Schedule *schedule, Perfd__ScheduleProgress *progress, uint64_t runs);

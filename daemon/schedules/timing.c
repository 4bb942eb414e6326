#include "daemon/schedules/timing.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/message.h"

// A run may start this late, or half its interval if that is less.
#define MAX_LATENESS_NS ((int64_t)(600 * NS_PER_SECOND))
// The clocks are read one after the other, and the wall clock is slewed.
#define CLOCK_NOISE_NS ((int64_t)(100 * NS_PER_MS))
#define TICK_NS ((int64_t)(10 * NS_PER_MS))

static bool is_timed(const Perfd__Schedule *schedule)
{
    return !schedule->on_boot && !schedule->on_app_start;
}

static void set_due(Perfd__ScheduleProgress *progress, int64_t due_boot_ns, const struct moment *now)
{
    progress->due_boot_ns = due_boot_ns;
    progress->due_unix_ns = due_boot_ns - now->boot_ns + now->unix_ns;
}

// The first run of a schedule that repeats is the first of its times that has not passed.
static int64_t first_time(const Perfd__Schedule *schedule, const struct moment *now)
{
    int64_t at = schedule->at_unix_ns, every = schedule->every_ns;
    return every && at < now->unix_ns ? at + (now->unix_ns - at + every - 1) / every * every : at;
}

void timing_begin(const Perfd__Schedule *schedule, Perfd__ScheduleProgress *progress,
                  const struct moment *now)
{
    message_set_string(&progress->boot_id, now->boot_id);
    set_due(progress, now->boot_ns + (schedule->at_unix_ns ? first_time(schedule, now) - now->unix_ns : 0),
            now);
    // /proc rounds a process's start down to a tick.
    progress->due_boot_ns -= schedule->on_app_start ? TICK_NS : 0;
}

// How far a time is from the nearest of the schedule's times.
static int64_t phase_error(const Perfd__Schedule *schedule, int64_t unix_ns)
{
    int64_t every = schedule->every_ns, error = (unix_ns - (int64_t)schedule->at_unix_ns) % every;
    return error > every / 2 ? error - every : error < -every / 2 ? error + every : error;
}

bool timing_adjust(const Perfd__Schedule *schedule, Perfd__ScheduleProgress *progress,
                   const struct moment *now)
{
    bool rebooted = strcmp(progress->boot_id, now->boot_id) != 0;
    if (rebooted)
        message_set_string(&progress->boot_id, now->boot_id);
    progress->has_rebooted |= rebooted;
    if (!is_timed(schedule)) {
        progress->boot_is_due |= rebooted && schedule->on_boot;
        // Also without a reboot, since the wall clock may have been set.
        set_due(progress, !rebooted ? progress->due_boot_ns : schedule->on_boot ? now->boot_ns : 0, now);
        return rebooted;
    }

    int64_t wait_by_wall_clock = progress->due_unix_ns - now->unix_ns,
            wait = progress->due_boot_ns - now->boot_ns;
    if (!rebooted && llabs(wait - wait_by_wall_clock) < CLOCK_NOISE_NS)
        return false;
    int64_t every = schedule->every_ns;
    if (schedule->at_unix_ns && progress->runs == 0) {
        wait = wait_by_wall_clock;
    } else if (progress->true_due_unix_ns && progress->true_due_unix_ns - now->unix_ns <= every) {
        wait = progress->true_due_unix_ns - now->unix_ns;
        progress->true_due_unix_ns = 0;
    } else {
        // A longer wait than the interval means that the clock went back while the device was down.
        if (rebooted && wait_by_wall_clock > every && !progress->true_due_unix_ns)
            progress->true_due_unix_ns = progress->due_unix_ns;
        wait = rebooted ? MIN(wait_by_wall_clock, every) : wait;
        wait -= schedule->at_unix_ns && every ? phase_error(schedule, now->unix_ns + wait) : 0;
    }
    set_due(progress, now->boot_ns + wait, now);
    return true;
}

bool timing_is_finished(const Perfd__Schedule *schedule, const Perfd__ScheduleProgress *progress)
{
    uint64_t count = is_timed(schedule) && !schedule->every_ns ? 1 : schedule->count;
    return count && progress->runs >= count;
}

// The same for a run however often it is asked for, so that a restart does not draw again.
static int64_t jitter_of(const Perfd__Schedule *schedule, const Perfd__ScheduleProgress *progress,
                         uint64_t run)
{
    uint64_t bits = progress->seed + run * 0x9e3779b97f4a7c15U;
    for (int round = 0; round < 2; round++)
        bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93U;
    return schedule->jitter_ns ? (bits ^ bits >> 32) % schedule->jitter_ns : 0;
}

int64_t timing_next_start(const Perfd__Schedule *schedule, const Perfd__ScheduleProgress *progress)
{
    if (timing_is_finished(schedule, progress) || !(is_timed(schedule) || progress->boot_is_due))
        return INT64_MAX;
    return progress->due_boot_ns + jitter_of(schedule, progress, progress->runs);
}

// Not from the present readings of the two clocks, which are taken a moment apart: 02:00 would be 01:59:59.
int64_t timing_next_unix_ns(const Perfd__Schedule *schedule, const Perfd__ScheduleProgress *progress)
{
    int64_t start_ns = timing_next_start(schedule, progress);
    return start_ns == INT64_MAX ? 0 : progress->due_unix_ns + (start_ns - progress->due_boot_ns);
}

uint64_t timing_missed(const Perfd__Schedule *schedule, const Perfd__ScheduleProgress *progress,
                       const struct moment *now)
{
    int64_t every = schedule->every_ns, start = timing_next_start(schedule, progress);
    int64_t deadline = now->boot_ns - (every ? MIN(every / 2, MAX_LATENESS_NS) : MAX_LATENESS_NS);
    if (start >= deadline)
        return 0;
    if (!every)
        return 1;
    // Jitter is below the interval, so of the runs that were due before the deadline only the last may start
    // after it.
    uint64_t earlier = (deadline - progress->due_boot_ns) / every;
    int64_t last_start = progress->due_boot_ns + (int64_t)earlier * every +
                         jitter_of(schedule, progress, progress->runs + earlier);
    uint64_t missed = earlier + (last_start < deadline);
    return schedule->count ? MIN(missed, schedule->count - progress->runs) : missed;
}

void timing_advance(const Perfd__Schedule *schedule, Perfd__ScheduleProgress *progress, uint64_t runs)
{
    progress->runs += runs;
    progress->merged_runs = 0;
    progress->boot_is_due = false;
    progress->true_due_unix_ns = 0;
    progress->due_boot_ns += (int64_t)(runs * schedule->every_ns);
    progress->due_unix_ns += (int64_t)(runs * schedule->every_ns);
}

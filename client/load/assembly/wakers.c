#include "client/load/assembly/wakers.h"

#include "common/base/clock.h"
#include "common/recording/process_name.h"

// A sleep starts a little after its timer is set, and ends after the timer's slack.
#define EARLIEST_NS (100 * NS_PER_US)
#define LATEST_NS (300 * NS_PER_US)

static bool is_round(uint64_t ns, uint64_t unit_ns)
{
    return ns + EARLIEST_NS >= unit_ns && (ns + EARLIEST_NS) % unit_ns <= EARLIEST_NS + LATEST_NS;
}

// Threads of one process wake each other all the time, so there the length must be rounder to convince.
static bool looks_timed(const struct task *sleeper, const struct task *waker, uint64_t ns)
{
    if (process_name_is_binder_thread(waker->name) || process_name_is_binder_thread(sleeper->name))
        return is_round(ns, 50 * NS_PER_MS);
    return is_round(ns, sleeper->pid == waker->pid ? 10 * NS_PER_MS : NS_PER_MS);
}

void wakers_settle(struct timeline *timeline)
{
    VEC_EACH (task, &timeline->tasks) {
        VEC_EACH (span, &task->states) {
            if (span->waker_in_doubt && span->waker != NOBODY &&
                looks_timed(task, &timeline->tasks.items[span->waker], span->end_ns - span->start_ns)) {
                span->waker = NOBODY;
                span->woken_by_interrupt = true;
            }
        }
    }
}

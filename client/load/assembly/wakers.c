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

static bool is_timer(const struct timeline *timeline, const struct task *task, const struct state_span *span)
{
    return span->waker_in_doubt && span->waker != NOBODY &&
           looks_timed(task, &timeline->tasks.items[span->waker], span->end_ns - span->start_ns);
}

void wakers_settle(struct timeline *timeline)
{
    VEC_EACH (task, &timeline->tasks) {
        bool has_timer = false;
        SPAN_EACH (span, &task->states, 0)
            has_timer = has_timer || is_timer(timeline, task, span);
        if (!has_timer)
            continue;
        span_list settled = {0};
        SPAN_EACH (span, &task->states, 0) {
            if (is_timer(timeline, task, span)) {
                span->waker = NOBODY;
                span->woken_by_interrupt = true;
            }
            spans_add(&settled, span);
        }
        spans_free(&task->states);
        task->states = settled;
    }
}

// Tells a kill from an ordinary wake-up. A kill ends a wait for a lock too, as it does that of an app that is
// not responding, and the killer held nothing. No event names one, so it is inferred from what follows.
#include "client/analysis/explain/splitter.h"
#include "client/model/lookup.h"
#include "common/base/clock.h"

// A process's last thread frees all its memory before it dies, and the others go at once.
#define SLOWEST_DEATH_NS NS_PER_SECOND
#define QUICK_DEATH_NS (100 * NS_PER_MS)
// A killer wakes all threads in one loop.
#define LONGEST_KILL_NS (5 * NS_PER_MS)

// Whether the task died soon, and slept no more than until the waker woke it too. The dying may still wait
// for the kernel's locks, but not interruptibly.
static bool dies_after(const struct task *task, const struct state_span *wait)
{
    if (task->died_ns >= wait->end_ns + SLOWEST_DEATH_NS)
        return false;
    SPAN_EACH (span, &task->states, wait->end_ns) {
        if (span->state == TASK_SLEEPING &&
            (span->start_ns > wait->end_ns || span->end_ns > wait->end_ns + LONGEST_KILL_NS ||
             span->waker != wait->waker))
            return false;
    }
    return true;
}

// A kill from inside, or an exit, takes all threads. With no third one, the waker held the lock anyway.
static bool takes_the_others(const struct timeline *timeline, const struct task *waiter,
                             const struct state_span *wait)
{
    const struct task *waker = &timeline->tasks.items[wait->waker];
    if (waiter->process_died_ns >= wait->end_ns + SLOWEST_DEATH_NS || !dies_after(waker, wait))
        return false;
    bool one_went_at_once = false;
    VEC_EACH (other, &timeline->tasks) {
        if (other->pid != waiter->pid || other == waiter || other == waker || other->born_ns > wait->end_ns ||
            other->died_ns < wait->end_ns)
            continue;
        if (!dies_after(other, wait))
            return false;
        one_went_at_once |= MIN(other->died_ns, waiter->died_ns) < wait->end_ns + QUICK_DEATH_NS;
    }
    return one_went_at_once;
}

bool kill_ended_wait(const struct timeline *timeline, uint32_t task, const struct state_span *wait)
{
    const struct task *waiter = &timeline->tasks.items[task], *waker = &timeline->tasks.items[wait->waker];
    if (waker->pid != waiter->pid)
        return dies_after(waiter, wait);
    if (waker->ended_by_exec)
        return waker->died_ns < wait->end_ns + QUICK_DEATH_NS;
    return dies_after(waiter, wait) && takes_the_others(timeline, waiter, wait);
}

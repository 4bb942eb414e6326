#include "daemon/recorder/namesakes.h"

#include <unistd.h>

#include "common/base/clock.h"
#include "daemon/recorder/target.h"

#define FULL_LOOK_INTERVAL_NS (5 * NS_PER_SECOND)

void namesakes_look(struct namesakes *namesakes, const char *name, bool none_runs)
{
    if (none_runs && monotonic_ns() >= namesakes->next_full_look_ns) {
        namesakes->next_full_look_ns = monotonic_ns() + FULL_LOOK_INTERVAL_NS;
        start_watch_reset(&namesakes->watch);
    }
    start_watch_look(&namesakes->watch);
    namesakes->found.count = 0;
    VEC_EACH (pid, &namesakes->watch.unsettled)
        if (proc_has_name(*pid, name) && *pid != getpid() && target_is_alive(*pid))
            VEC_PUSH(&namesakes->found, *pid);
}

void namesakes_free(struct namesakes *namesakes)
{
    start_watch_reset(&namesakes->watch);
    VEC_FREE(&namesakes->found);
}

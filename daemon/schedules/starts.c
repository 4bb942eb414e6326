#include "daemon/schedules/schedule_parts.h"

#include <string.h>

#include "common/base/clock.h"
#include "daemon/platform/android/android.h"
#include "daemon/platform/android/app_identity.h"

// A process gets its name some time after its fork, by an exec or from the zygote.
#define TIME_TO_SETTLE_NS (5 * NS_PER_SECOND)

static bool has_settled(pid_t pid)
{
    struct proc_stat stat;
    char name[64];
    return proc_read_stat(pid, pid, &stat) &&
           clock_ns(CLOCK_BOOTTIME) - stat.start_boot_ns > TIME_TO_SETTLE_NS &&
           proc_read_argv0(pid, name, sizeof name) && !app_name_is_pooled(name);
}

void start_watch_look(struct start_watch *watch)
{
    pid_list pids = {0};
    proc_list_processes(&pids);
    struct map settled = {0};
    watch->unsettled.count = 0;
    VEC_EACH (pid, &pids) {
        bool known = map_get(&watch->settled, *pid);
        if (known || has_settled(*pid))
            map_put(&settled, *pid, true);
        if (!known)
            VEC_PUSH(&watch->unsettled, *pid);
    }
    map_free(&watch->settled);
    watch->settled = settled;
    VEC_FREE(&pids);
}

static bool is_main_process(pid_t pid, const Perfd__Spec *spec)
{
    struct proc_stat stat;
    if (spec->process[0]) // but not a worker that it has forked
        return proc_has_name(pid, spec->process) && proc_read_stat(pid, pid, &stat) && stat.state != 'Z' &&
               !proc_has_name(stat.parent, spec->process);
    char name[512];
    struct proc_status status;
    return proc_read_argv0(pid, name, sizeof name) && strcmp(name, spec->app) == 0 &&
           proc_read_status(pid, &status) && status.uid / ANDROID_USER_OFFSET == spec->user;
}

int64_t start_watch_find(const struct start_watch *watch, const Perfd__Spec *spec)
{
    int64_t newest = 0;
    struct proc_stat stat;
    VEC_EACH (pid, &watch->unsettled)
        if (is_main_process(*pid, spec) && proc_read_stat(*pid, *pid, &stat))
            newest = MAX(newest, (int64_t)stat.start_boot_ns);
    return newest;
}

void start_watch_reset(struct start_watch *watch)
{
    map_free(&watch->settled);
    VEC_FREE(&watch->unsettled);
}

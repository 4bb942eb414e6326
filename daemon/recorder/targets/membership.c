#include "daemon/recorder/targets/membership.h"

#include "daemon/platform/android/app_identity.h"
#include "daemon/platform/linux/proc.h"

enum {
    MAX_ANCESTORS = 32
};

static bool is_listed(const uint32_t *ids, size_t count, pid_t id)
{
    for (size_t i = 0; i < count; i++)
        if (ids[i] == (uint32_t)id)
            return true;
    return false;
}

bool membership_has(const Perfd__RecorderConfig *config, uint64_t started_boot_ns, pid_t pid, pid_t tid)
{
    const Perfd__Spec *spec = config->spec;
    if (spec->system_wide || is_listed(spec->tids, spec->n_tids, tid))
        return true;
    const struct app app = {spec->app, config->app_uid, config->app_shares_uid};
    struct proc_stat stat;
    for (int depth = 0; depth < MAX_ANCESTORS && pid > 0; depth++) {
        if ((spec->app[0] && identity_is_member(app_identify(&app, pid, false, false))) ||
            is_listed(spec->pids, spec->n_pids, pid) ||
            (spec->process[0] && proc_has_name(pid, spec->process)))
            return true;
        bool is_new = proc_read_stat(pid, pid, &stat) && stat.start_boot_ns >= started_boot_ns;
        pid = is_new ? stat.parent : 0;
    }
    return false;
}

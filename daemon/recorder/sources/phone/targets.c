#include "daemon/recorder/sources/phone/phone.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/platform/android/app_identity.h"

bool targets_task_lives(pid_t tid)
{
    struct proc_stat stat;
    return proc_read_stat(tid, tid, &stat) && stat.state != 'Z';
}

static void add_living(pid_list *living, const uint32_t *ids, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (targets_task_lives(ids[i]))
            VEC_PUSH(living, ids[i]);
}

// A target thread stands for its process, whose threads /proc lists under any of their ids.
pid_list targets_list_processes(const Perfd__RecorderConfig *config)
{
    const Perfd__Spec *spec = config->spec;
    const struct app app = {config->package, config->app_uid, config->app_shares_uid};
    pid_list all = {0}, living = {0};
    add_living(&living, spec->pids, spec->n_pids);
    add_living(&living, spec->tids, spec->n_tids);
    if (spec->app[0])
        proc_list_processes(&all);
    VEC_EACH (pid, &all)
        if (identity_is_member(app_identify(&app, *pid, false, false)))
            VEC_PUSH(&living, *pid);
    VEC_FREE(&all);
    return living;
}

bool targets_have_process(const struct targets *targets)
{
    pid_list living = targets_list_processes(targets->config);
    bool any = living.count;
    VEC_FREE(&living);
    return any;
}

bool targets_live(const struct targets *targets)
{
    return targets->config->spec->app[0] || targets_have_process(targets);
}

void targets_begin(struct targets *targets, const Perfd__RecorderConfig *config)
{
    *targets = (struct targets){.config = config, .looked_boot_ns = clock_ns(CLOCK_BOOTTIME)};
    targets->known = targets_list_processes(config);
}

void targets_look(struct targets *targets)
{
    uint64_t now = clock_ns(CLOCK_BOOTTIME);
    if (!targets_have_process(targets))
        targets->looked_boot_ns = now;
}

void targets_note_new(struct targets *targets, const char *sampler, note_list *notes)
{
    uint64_t now = clock_ns(CLOCK_BOOTTIME);
    pid_list living = targets_list_processes(targets->config);
    VEC_EACH (pid, &living) {
        bool is_known = false;
        VEC_EACH (known, &targets->known)
            is_known |= *known == *pid;
        struct proc_stat stat;
        if (is_known || !proc_read_stat(*pid, *pid, &stat))
            continue;
        // A process from a pool was forked long before it became the app.
        uint64_t since_ns = MIN(MAX(stat.start_boot_ns, targets->looked_boot_ns), now);
        NOTE(notes, "up to %" PRIu64 " ms at the start of process %d have no stacks, before %s found it",
             (now - since_ns) / NS_PER_MS + 1, *pid, sampler);
    }
    VEC_FREE(&targets->known);
    targets->known = living;
    targets->looked_boot_ns = now;
}

// How often it has been given a CPU; 0 if unknown.
static uintptr_t count_turns(pid_t tid)
{
    char text[96];
    unsigned long turns;
    return io_read_text(text, sizeof text, "/proc/%d/task/%d/schedstat", tid, tid) &&
                   sscanf(text, "%*s %*s %lu", &turns) == 1
               ? turns
               : 0;
}

void targets_count_turns(struct targets *targets)
{
    pid_list tids = {0};
    map_free(&targets->turns);
    VEC_EACH (pid, &targets->known) {
        proc_list_threads(*pid, &tids);
        VEC_EACH (tid, &tids) {
            uintptr_t turns = count_turns(*tid);
            if (turns)
                map_put(&targets->turns, *tid, turns);
        }
    }
    VEC_FREE(&tids);
}

bool targets_has_not_run(const struct targets *targets, pid_t tid)
{
    uintptr_t turns = map_get(&targets->turns, tid);
    return turns && turns == count_turns(tid);
}

void targets_free(struct targets *targets)
{
    VEC_FREE(&targets->known);
    map_free(&targets->turns);
}

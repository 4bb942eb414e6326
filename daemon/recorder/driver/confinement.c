#include "daemon/recorder/driver/confinement.h"

#include "daemon/platform/android/android.h"
#include "daemon/platform/capabilities.h"
#include "daemon/platform/linux/kernel_lookup.h"
#include "daemon/platform/syscall_filter.h"
#include "daemon/recorder/targets/target.h"

#define KIND(name) PERFD__RECORDER_KIND__RECORDER_KIND_##name

static right_set rights_to_record(const Perfd__RecorderConfig *config, source_set sources)
{
    const Perfd__Spec *spec = config->spec;
    // Events are opened again on a CPU that comes back, and on a thread that did not inherit them.
    if (config->kind == KIND(STACKS) || config->kind == KIND(WAITS))
        return RIGHT_READ_TASKS | RIGHT_OPEN_MAPPED | RIGHT_NAME_KERNEL |
               (spec->system_wide ? RIGHT_CPU_EVENTS : RIGHT_THREAD_EVENTS);
    if (config->kind == KIND(COUNTERS) && (spec->app[0] || spec->counting->per_thread))
        return RIGHT_SEE_TASKS | RIGHT_THREAD_EVENTS;
    if (config->kind == KIND(COUNTERS) && spec->system_wide)
        return RIGHT_CPU_EVENTS;
    if (sources & SOURCE_BIT(SOURCE_RESOURCES))
        return RIGHT_READ_TASKS;
    // A process can go by the name of its executable.
    if (config->kind == KIND(POLLING) && target_follows_name(spec))
        return RIGHT_SEE_TASKS;
    // Android's /proc always hides processes, and its scheduler gives the address at which a thread blocked.
    if (android_is_present())
        return RIGHT_SEE_TASKS | (sources & SOURCE_BIT(SOURCE_SCHEDULER) ? RIGHT_NAME_KERNEL : 0);
    // A target that is hidden would seem to have exited.
    return proc_hides_processes() ? RIGHT_SEE_TASKS : 0;
}

static right_set rights_to_start(const Perfd__RecorderConfig *config)
{
    right_set rights = RIGHT_SET_UP | rights_to_record(config, config->sources);
    if (config->kind == KIND(TRACING))
        return rights;
    // To find a process by its name. A perf buffer belongs to an event on the recorder's own thread.
    return rights | RIGHT_READ_TASKS | (config->kind == KIND(POLLING) ? 0 : RIGHT_THREAD_EVENTS);
}

// A kernel without seccomp is no reason to lose a recording.
static void filter_calls(right_set rights, note_list *notes)
{
    struct error error;
    if (!syscall_filter_install(rights, &error))
        NOTE(notes, "%s", error.message);
}

bool confinement_begin(const Perfd__RecorderConfig *config, note_list *notes, struct error *error)
{
    // It is shell's, with no capability to give up, and simpleperf must be able to gain the app's uid.
    if (config->kind == KIND(SIMPLEPERF))
        return true;
    right_set rights = rights_to_start(config);
    if (rights & RIGHT_NAME_KERNEL && capabilities_permit(CAP_BPF))
        kernel_lookup_prepare();
    if (!capabilities_limit_recorder(config->take_app_uid ? config->app_uid : 0, rights, error))
        return false;
    filter_calls(rights, notes);
    return true;
}

void confinement_narrow(const struct recorder *recorder)
{
    if (recorder->config->kind == KIND(SIMPLEPERF))
        return;
    right_set rights = rights_to_record(recorder->config, recorder->sources);
    capabilities_narrow_recorder(rights);
    filter_calls(rights, recorder->notes);
}

void confinement_end_programs(const struct recorder *recorder)
{
    filter_calls(0, recorder->notes);
}

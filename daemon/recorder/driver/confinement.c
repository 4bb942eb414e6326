#include "daemon/recorder/driver/confinement.h"

#include "daemon/platform/android/android.h"
#include "daemon/platform/capabilities.h"
#include "daemon/platform/linux/kernel_lookup.h"
#include "daemon/platform/perfetto/consumer.h"
#include "daemon/platform/syscall_filter.h"
#include "daemon/recorder/targets/target.h"

static right_set rights_to_record(const struct driver *driver, const Perfd__Spec *spec, source_set sources)
{
    right_set rights = sources_rights(sources, spec);
    if (rights)
        return rights;
    // A target that is hidden would seem to have exited, and Android's /proc always hides processes. A
    // process can also go by the name of its executable.
    return android_is_present() || proc_hides_processes() ||
                   (driver == &polling_driver && target_follows_name(spec))
               ? RIGHT_SEE_TASKS
               : 0;
}

static right_set rights_to_start(const struct driver *driver, const Perfd__RecorderConfig *config)
{
    // To find a process by its name. A perf ring buffer belongs to an event on the recorder's own thread.
    return RIGHT_SET_UP | rights_to_record(driver, config->spec, config->sources) |
           (driver == &polling_driver ? RIGHT_READ_TASKS : 0) |
           (config->sources & SAMPLED_SOURCES ? RIGHT_READ_TASKS | RIGHT_THREAD_EVENTS : 0);
}

// A kernel without seccomp is no reason to lose a recording.
static void filter_calls(right_set rights, note_list *notes)
{
    struct error error;
    if (!syscall_filter_install(rights, &error))
        NOTE(notes, "%s", error.message);
}

bool confinement_begin(const struct driver *driver, const Perfd__RecorderConfig *config, note_list *notes,
                       struct error *error)
{
    // It is shell's, with no capability to give up, and simpleperf must be able to gain the app's uid.
    if (driver == &traced_perf_driver)
        return true;
    right_set rights = rights_to_start(driver, config);
    if (rights & RIGHT_NAME_KERNEL && capabilities_permit(CAP_BPF))
        kernel_lookup_prepare();
    if (driver == &frames_driver || driver == &tracing_driver)
        perfetto_consumer_prepare();
    for (int i = 0; driver == &heapprofd_driver && i < HEAPPROFD_SESSIONS; i++)
        perfetto_consumer_prepare();
    if (!capabilities_limit_recorder(config->take_app_uid ? config->app_uid : 0, rights, error))
        return false;
    filter_calls(rights, notes);
    return true;
}

void confinement_narrow(const struct driver *driver, const struct recorder *recorder)
{
    if (driver == &traced_perf_driver || driver == &simpleperf_driver)
        return;
    right_set rights = rights_to_record(driver, recorder->config->spec, recorder->sources);
    capabilities_narrow_recorder(rights);
    filter_calls(rights, recorder->notes);
}

void confinement_end_programs(const struct recorder *recorder)
{
    filter_calls(0, recorder->notes);
}

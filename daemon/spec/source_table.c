#include "daemon/spec/source_table.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <string.h>

#include "common/recording/heap_signals.h"
#include "daemon/platform/android/android.h"
#include "daemon/platform/linux/cpus.h"
#include "daemon/platform/perf/perf_event.h"
#include "daemon/platform/perfetto/consumer.h"

// Events are opened again on a CPU that comes back, and on a thread that did not inherit them.
static right_set rights_to_sample(const Perfd__Spec *spec)
{
    return RIGHT_READ_TASKS | RIGHT_OPEN_MAPPED | RIGHT_NAME_KERNEL |
           (spec->system_wide ? RIGHT_CPU_EVENTS : RIGHT_THREAD_EVENTS);
}

static right_set rights_to_count(const Perfd__Spec *spec)
{
    if (spec->app[0] || spec->counting->per_thread)
        return RIGHT_SEE_TASKS | RIGHT_THREAD_EVENTS;
    return spec->system_wide ? RIGHT_CPU_EVENTS : 0;
}

// Android's scheduler gives the address at which a thread blocked.
static right_set rights_to_name_blocking(const Perfd__Spec *spec)
{
    (void)spec;
    return android_is_present() ? RIGHT_SEE_TASKS | RIGHT_NAME_KERNEL : 0;
}

static bool probe_cpufreq(struct error *error)
{
    return cpus_have_frequencies() || FAIL(error, ERROR_UNSUPPORTED, "this machine has no cpufreq driver");
}

// A recorder may have rights that the daemon has put aside.
static bool probe_watchpoints(struct error *error)
{
    struct perf_event_attr watch = perf_event_attributes(PERF_TYPE_BREAKPOINT, 0);
    watch.bp_type = HW_BREAKPOINT_W;
    watch.bp_addr = HEAP_SIGNAL_PAGE;
    watch.bp_len = sizeof(uint64_t);
    return perf_event_allowed(watch, 0) || errno == EACCES || errno == EPERM ||
           FAIL(error, ERROR_UNSUPPORTED, "heap needs hardware watchpoints, and this machine has none");
}

static bool probe_heapprofd(struct error *error)
{
    return android_is_present()
               ? perfetto_service_exists(error)
               : FAIL(error, ERROR_UNSUPPORTED, "java-heap is recorded only of Android's apps");
}

#define ROW(id, driver, ...) [SOURCE_##id] = {#driver, __VA_ARGS__},
static const struct source_facts rows[] = {SOURCE_TABLE(ROW)};

#define BYTE(...) 0,
_Static_assert(sizeof(char[]){SOURCE_TABLE(BYTE)} == SOURCE_COUNT, "every source has a row");

const struct source_facts *source_facts(enum source source)
{
    return &rows[source == SOURCE_HEAP && android_is_present() ? SOURCE_JAVA_HEAP : source];
}

source_set sources_with(enum source_trait trait)
{
    source_set sources = 0;
    for (enum source source = 0; source < SOURCE_COUNT; source++)
        sources |= source_facts(source)->traits & trait ? SOURCE_BIT(source) : 0;
    return sources;
}

source_set sources_of_driver(const char *driver)
{
    source_set sources = 0;
    for (enum source source = 0; source < SOURCE_COUNT; source++)
        sources |= strcmp(source_facts(source)->driver, driver) == 0 ? SOURCE_BIT(source) : 0;
    return sources;
}

right_set sources_rights(source_set sources, const Perfd__Spec *spec)
{
    right_set rights = 0;
    for (enum source source = 0; source < SOURCE_COUNT; source++) {
        const struct source_facts *facts = source_facts(source);
        if (sources & SOURCE_BIT(source))
            rights |= facts->rights | (facts->rights_for ? facts->rights_for(spec) : 0);
    }
    return rights;
}
